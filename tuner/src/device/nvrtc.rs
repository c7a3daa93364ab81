//! NVRTC, loaded at run time. cudarc's loader looks neither for version 13 nor outside the linker's path.

use anyhow::{Result, bail};
use libloading::Library;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt;
use std::path::{Path, PathBuf};

/// Where pip's wheels of CUDA 13 and of NVRTC 12 land, in the home folder.
const CACHED: [&str; 2] = [".cache/loopsmith/cuda/nvidia/cu13", ".cache/loopsmith/cuda/nvidia/cuda_nvrtc"];
const INSTALL: &str = "python3 -m pip install --upgrade --target ~/.cache/loopsmith/cuda";

/// The first release that keeps a cache where there is a driver. A hit prints no report of registers.
const FIRST_WITH_CACHE: Version = Version { major: 12, minor: 9 };
/// CUDA 13 has dropped the architectures before this one.
const OLDEST_IN_13: i64 = 75;

type Program = *mut c_void;

/// A release of CUDA.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Version {
    pub major: i32,
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

/// The folders that may hold a CUDA toolkit, the most specific first.
pub fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let with_nvcc =
        std::env::split_paths(&path).filter(|folder| folder.join("nvcc").exists()).map(|folder| folder.join(".."));
    let cached = std::env::home_dir().into_iter().flat_map(|home| CACHED.map(|folder| home.join(folder)));
    named.chain(with_nvcc).chain(["/usr/local/cuda".into()]).chain(cached).collect()
}

macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        unsafe { $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name).as_bytes())?($($argument),*) }
    };
}

/// One installation, and the architecture that it compiles for.
pub struct Nvrtc {
    library: &'static Library,
    pub version: Version,
    arch: String,
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    pub kernels: BTreeMap<String, Usage>,
}

/// What one thread of a kernel takes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub registers: u32,
    pub spilled_bytes: u32,
}

impl Nvrtc {
    /// The first that knows `arch`, and whose code runs under a `driver` for that release of CUDA, if there is one.
    /// A driver runs the code of every release of its own major version, and of earlier ones.
    pub fn find(arch: &str, driver: Option<Version>) -> Result<Nvrtc> {
        let capability = loopsmith_engine::Gpu::of_architecture(arch)?.capability;
        let folders = toolkits().into_iter().flat_map(|toolkit| ["lib64", "lib"].map(|folder| toolkit.join(folder)));
        let paths = folders
            .chain([PathBuf::new()])
            .flat_map(|folder| ["libnvrtc.so.13", "libnvrtc.so.12"].map(|name| folder.join(name)));
        let mut unfit = None;
        for library in paths.filter_map(|path| load(&path)) {
            let mut version = Version { major: 0, minor: 0 };
            call!(library, nvrtcVersion(&mut version.major => *mut c_int, &mut version.minor => *mut c_int));
            if !capabilities(library)?.contains(&(capability as c_int)) {
                unfit.get_or_insert(format!("NVRTC {version} cannot compile for {arch}"));
            } else if let Some(driver) = driver.filter(|driver| driver.major < version.major) {
                unfit.get_or_insert(format!("the code of NVRTC {version} does not run on a driver for CUDA {driver}"));
            } else {
                return Ok(Nvrtc { library, version, arch: arch.to_owned() });
            }
        }
        let needs_12 = capability < OLDEST_IN_13 || driver.is_some_and(|driver| driver.major < 13);
        let (major, wheel) =
            if needs_12 { (12, "nvidia-cuda-nvrtc-cu12") } else { (13, "'nvidia-cuda-nvrtc==13.0.*'") };
        let cause = unfit.unwrap_or("NVRTC is not found".to_owned());
        if driver.is_some_and(|driver| driver.major < 12) {
            bail!("{cause}; the driver must be version 525 or later");
        }
        bail!("{cause}; set CUDA_HOME to a toolkit of CUDA {major}, or run: {INSTALL} {wheel}")
    }

    fn options(&self) -> Vec<String> {
        let mut options = vec![format!("--gpu-architecture={}", self.arch), "-w".into(), "--ptxas-options=-v".into()];
        if self.version >= FIRST_WITH_CACHE {
            options.push("--no-cache".into());
        }
        options
    }

    pub fn compile(&self, source: &str) -> Result<Compiled> {
        let (library, source, name) = (self.library, CString::new(source)?, c"kernels.cu");
        let options = self.options().into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let (options, none): (Vec<_>, _) = (options.iter().map(|option| option.as_ptr()).collect(), std::ptr::null());
        let (mut program, mut length): (Program, usize) = (std::ptr::null_mut(), 0);
        type Texts = *const *const c_char;
        let created = call!(library, nvrtcCreateProgram(&mut program => *mut Program, source.as_ptr() => *const c_char, name.as_ptr() => *const c_char, 0 => c_int, none => Texts, none => Texts));
        if created != 0 {
            bail!("NVRTC cannot create a program (error {created})");
        }
        let status = call!(library, nvrtcCompileProgram(program => Program, options.len() as c_int => c_int, options.as_ptr() => Texts));
        call!(library, nvrtcGetProgramLogSize(program => Program, &mut length => *mut usize));
        let (mut log, mut cubin) = (vec![0; length], Vec::new());
        call!(library, nvrtcGetProgramLog(program => Program, log.as_mut_ptr() => *mut u8));
        if status == 0 {
            call!(library, nvrtcGetCUBINSize(program => Program, &mut length => *mut usize));
            cubin.resize(length, 0);
            call!(library, nvrtcGetCUBIN(program => Program, cubin.as_mut_ptr() => *mut u8));
        }
        call!(library, nvrtcDestroyProgram(&mut program => *mut Program));
        let log = String::from_utf8_lossy(&log);
        if status != 0 {
            let first_error = log.lines().find(|line| line.contains("error"));
            bail!("NVRTC: {}", first_error.unwrap_or(log.trim_matches(['\0', '\n'])));
        }
        Ok(Compiled { cubin, kernels: usages(&log) })
    }
}

/// The library stays loaded, so loading it again costs nothing.
fn load(path: &Path) -> Option<&'static Library> {
    // NVRTC opens this companion by its bare name, which only finds it if it is loaded or on the linker's path.
    let beside = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    for entry in beside.filter(|entry| entry.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so.")) {
        std::mem::forget(unsafe { Library::new(entry.path()) });
    }
    Some(Box::leak(Box::new(unsafe { Library::new(path) }.ok()?)))
}

/// Those that `library` compiles for, with 90 for sm_90.
fn capabilities(library: &Library) -> Result<Vec<c_int>> {
    let mut count = 0;
    call!(library, nvrtcGetNumSupportedArchs(&mut count => *mut c_int));
    let mut all = vec![0; count as usize];
    call!(library, nvrtcGetSupportedArchs(all.as_mut_ptr() => *mut c_int));
    Ok(all)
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
