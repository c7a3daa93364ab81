//! NVRTC, loaded at run time. cudarc's loader looks neither for version 13 nor outside the linker's path.

use anyhow::{Result, anyhow, bail};
use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

pub const INSTALL: &str = "python3 -m pip install --target ~/.cache/loopsmith/cuda 'nvidia-cuda-nvrtc==13.0.*'";

type Program = *mut c_void;

/// The folders that may hold a CUDA toolkit, the most specific first.
pub fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let with_nvcc =
        std::env::split_paths(&path).filter(|folder| folder.join("nvcc").exists()).map(|folder| folder.join(".."));
    let cached = std::env::home_dir().map(|home| home.join(".cache/loopsmith/cuda/nvidia/cu13"));
    named.chain(with_nvcc).chain(["/usr/local/cuda".into()]).chain(cached).collect()
}

fn library() -> Result<&'static Library> {
    static LOADED: OnceLock<Option<Library>> = OnceLock::new();
    let find = || {
        let folders = toolkits().into_iter().flat_map(|toolkit| ["lib64", "lib"].map(|folder| toolkit.join(folder)));
        let mut paths = folders
            .chain([PathBuf::new()])
            .flat_map(|folder| ["libnvrtc.so.13", "libnvrtc.so.12"].map(|name| folder.join(name)));
        paths.find_map(|path| {
            // NVRTC opens this companion by its bare name, which only finds it if it is loaded or on the linker's path.
            let beside = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
            for entry in beside.filter(|entry| entry.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so."))
            {
                std::mem::forget(unsafe { Library::new(entry.path()) });
            }
            unsafe { Library::new(path) }.ok()
        })
    };
    LOADED
        .get_or_init(find)
        .as_ref()
        .ok_or_else(|| anyhow!("NVRTC 12 or 13 is not found; set CUDA_HOME, or run: {INSTALL}"))
}

macro_rules! call {
    ($name:ident($($argument:expr => $ty:ty),*)) => {
        unsafe { library()?.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name).as_bytes())?($($argument),*) }
    };
}

pub fn version() -> Result<String> {
    let (mut major, mut minor) = (0, 0);
    call!(nvrtcVersion(&mut major => *mut c_int, &mut minor => *mut c_int));
    Ok(format!("{major}.{minor}"))
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    pub kernels: BTreeMap<String, Usage>,
}

/// What one thread of a kernel takes.
#[derive(Default)]
pub struct Usage {
    pub registers: u32,
    pub spilled_bytes: u32,
}

/// Reads the report that ptxas gives under `-v`.
fn usages(log: &str) -> BTreeMap<String, Usage> {
    let of_kernel = |report: &str| {
        let before = |words: &str| report.split_once(words)?.0.rsplit(' ').next()?.parse().ok();
        let usage = Usage { registers: before(" registers")?, spilled_bytes: before(" bytes spill stores")? };
        Some((report.split('\'').next()?.to_owned(), usage))
    };
    log.split("Compiling entry function '").skip(1).filter_map(of_kernel).collect()
}

pub fn compile(source: &str, arch: &str) -> Result<Compiled> {
    let (source, name) = (CString::new(source)?, c"kernels.cu");
    let options =
        [CString::new(format!("--gpu-architecture={arch}"))?, c"-w".to_owned(), c"--ptxas-options=-v".to_owned()];
    let (options, none) = (options.each_ref().map(|option| option.as_ptr()), std::ptr::null());
    let (mut program, mut length): (Program, usize) = (std::ptr::null_mut(), 0);
    type Texts = *const *const c_char;
    let created = call!(nvrtcCreateProgram(&mut program => *mut Program, source.as_ptr() => *const c_char, name.as_ptr() => *const c_char, 0 => c_int, none => Texts, none => Texts));
    if created != 0 {
        bail!("NVRTC cannot create a program (error {created})");
    }
    let status =
        call!(nvrtcCompileProgram(program => Program, options.len() as c_int => c_int, options.as_ptr() => Texts));
    call!(nvrtcGetProgramLogSize(program => Program, &mut length => *mut usize));
    let (mut log, mut cubin) = (vec![0; length], Vec::new());
    call!(nvrtcGetProgramLog(program => Program, log.as_mut_ptr() => *mut u8));
    if status == 0 {
        call!(nvrtcGetCUBINSize(program => Program, &mut length => *mut usize));
        cubin.resize(length, 0);
        call!(nvrtcGetCUBIN(program => Program, cubin.as_mut_ptr() => *mut u8));
    }
    call!(nvrtcDestroyProgram(&mut program => *mut Program));
    let log = String::from_utf8_lossy(&log);
    if status != 0 {
        bail!("NVRTC: {}", log.lines().find(|line| line.contains("error")).unwrap_or(log.trim_matches(['\0', '\n'])));
    }
    Ok(Compiled { cubin, kernels: usages(&log) })
}
