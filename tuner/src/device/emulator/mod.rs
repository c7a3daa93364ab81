//! Runs CUDA kernels on the CPU, either to check them or to count what they would do.
//!
//! Kernels are compiled as C++ with `twins.h`, which reports every access here. `blocks` runs the threads, `memory`
//! finds races and stray accesses, `counts` tallies requests, and `estimate` ranks by them. A fault ends the process.

mod blocks;
mod counts;
mod estimate;
mod memory;

use super::calls::{Calls, Launch};
use super::nvrtc::Usage;
use anyhow::Result;
use blocks::{Block, WARP};
use counts::Tally;
use estimate::Survey;
use libloading::Library;
use loopsmith_engine::{CudaKernel, Gpu};
use loopsmith_reports::Estimate;
use memory::{Kind, Memory};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_long, c_uint, c_void};
use std::path::Path;

/// It mirrors `loopsmith_hook_table` in twins.h.
#[repr(C)]
struct Hooks {
    thread: [c_uint; 3],
    block: [c_uint; 3],
    grid_size: [c_uint; 3],
    block_size: [c_uint; 3],
    static_shared: [usize; 2],
    dynamic_shared: usize,
    touch: extern "C" fn(usize, c_long, Kind, usize),
    barrier: extern "C" fn(),
    exchange: unsafe extern "C" fn(*const u8, usize) -> *const c_void,
    copy_async: extern "C" fn(usize, usize, usize, usize),
    commit: extern "C" fn(),
    await_copies: extern "C" fn(usize),
}

struct Emulator {
    hooks: *mut Hooks,
    memory: Memory,
    /// The launches of the graph that is being recorded, each with a copy of its arguments.
    recording: Vec<(Launch, Vec<Vec<u128>>)>,
    /// While counting, only samples of the launches and their warps run.
    survey: Option<Survey>,
    tally: Tally,
    has_data: bool,
}

thread_local!(static EMULATOR: RefCell<Option<Emulator>> = const { RefCell::new(None) });

/// C++ for the device code `text`, with two functions for each of its `kernels`: one runs a thread, and one gives the
/// sizes of the arguments.
pub fn module_source(text: &str, kernels: &[String]) -> String {
    let mut source = format!("{}{text}\n", include_str!("twins.h"));
    for name in kernels {
        source += &format!(
            "extern \"C\" void loopsmith_run_{name}(void **loopsmith_values) {{ twin_run({name}, loopsmith_values); }}\n\
             extern \"C\" const long *loopsmith_sizes_{name}() {{ return twin_sizes({name}); }}\n"
        );
    }
    source
}

/// What goes before calls.h, for the launchers to find those functions of the kernels that are `built`, and to do
/// without those of the `others`.
pub fn declarations(built: &[&CudaKernel], others: &[&CudaKernel]) -> String {
    let mut text = "#define LOOPSMITH_TWIN(kernel) loopsmith_run_##kernel, loopsmith_sizes_##kernel()\n".to_owned();
    for CudaKernel { name, .. } in built {
        text += &format!(
            "extern \"C\" void loopsmith_run_{name}(void **);\nextern \"C\" const long *loopsmith_sizes_{name}();\n"
        );
    }
    for CudaKernel { name, .. } in others {
        text += &format!("#define loopsmith_run_{name} 0\n#define loopsmith_sizes_{name}() 0\n");
    }
    text
}

/// `work` must not run a kernel, whose hooks come here again.
fn with<T>(work: impl FnOnce(&mut Emulator) -> T) -> T {
    EMULATOR.with_borrow_mut(|emulator| work(emulator.as_mut().expect("a library is bound")))
}

fn fail(fault: &str) -> ! {
    eprintln!("the emulator found {fault}");
    std::process::exit(1)
}

fn start(library: &Library, survey: Option<Survey>, has_data: bool) -> Result<()> {
    let hooks = *unsafe { library.get::<*mut Hooks>(b"loopsmith_hooks") }?;
    let own = unsafe { &mut *hooks };
    (own.touch, own.barrier, own.exchange) = (touch, blocks::barrier, blocks::exchange);
    (own.copy_async, own.commit, own.await_copies) = (blocks::copy_async, blocks::commit, blocks::await_copies);
    let memory = Memory::new(own.static_shared[0]..own.static_shared[1], survey.is_none());
    EMULATOR.set(Some(Emulator { hooks, memory, recording: Vec::new(), survey, tally: Tally::default(), has_data }));
    unsafe { library.get::<*mut c_int>(b"loopsmith_moves_data")?.write(has_data.into()) };
    Calls { allocate, release, copy, launch, record, replay, wait }.bind(library)
}

/// From now on, `library` runs its kernels in full, and each access is checked.
pub fn bind(library: &Library) -> Result<()> {
    start(library, None, true)
}

/// Binds the library at `path`, and leaves the process to its `loopsmith_main`. So the emulator can be the device of
/// another process, such as a whole exported program.
pub fn run_library(path: &Path) -> Result<()> {
    let library = unsafe { Library::new(path) }?;
    bind(&library)?;
    unsafe { library.get::<unsafe extern "C" fn()>(b"loopsmith_main")?() };
    Ok(())
}

/// What the launches that `call` makes would do on `gpu`. Results are not computed. Without `has_data`, kernels read
/// zeros and the host's arrays are never touched, so the sizes may be large. `registers` are for each kernel.
pub fn estimate(
    library: &Library,
    gpu: Gpu,
    usages: BTreeMap<String, Usage>,
    has_data: bool,
    call: impl FnOnce() -> Result<()>,
) -> Result<Estimate> {
    start(library, Some(Survey::new(gpu, usages)), has_data)?;
    call()?;
    Ok(with(|emulator| emulator.survey.take()).expect("it was counting").finish())
}

extern "C" fn touch(address: usize, bytes: c_long, kind: Kind, site: usize) {
    let has_had_enough = with(|Emulator { memory, survey, tally, .. }| {
        let (bytes, is_aligned) = (bytes.unsigned_abs() as usize, bytes > 0);
        let is_shared = memory.touch(address, bytes, kind, is_aligned).unwrap_or_else(|fault| fail(&fault));
        survey.is_some()
            && is_shared.is_some_and(|it| !tally.note(site, memory.thread % WARP, address, bytes, kind, it))
    });
    if has_had_enough {
        blocks::abandon();
    }
}

extern "C" fn allocate(bytes: c_long) -> u64 {
    with(|emulator| emulator.memory.allocate(bytes as usize)).unwrap_or(0) as u64
}

extern "C" fn release(address: u64) {
    with(|emulator| emulator.memory.release(address as usize));
}

extern "C" fn copy(to: u64, from: u64, width: c_long, rows: c_long, pitch: c_long, to_device: c_int) -> c_int {
    if with(|emulator| emulator.survey.is_none() || (emulator.has_data && to_device != 0)) {
        for skipped in (0..rows).map(|row| (row * pitch) as u64) {
            unsafe { std::ptr::copy((from + skipped) as *const u8, (to + skipped) as *mut u8, width as usize) };
        }
    }
    1
}

extern "C" fn launch(launch: &Launch) -> c_int {
    if launch.stream.is_null() {
        run(launch, false);
        return 1;
    }
    let sizes = (0..).map(|at| unsafe { *launch.sizes.add(at) } as usize).take_while(|bytes| *bytes > 0);
    let saved = |(at, bytes): (usize, usize)| {
        let mut own = vec![0u128; bytes.div_ceil(size_of::<u128>())];
        unsafe { std::ptr::copy((*launch.arguments.add(at)).cast::<u8>(), own.as_mut_ptr().cast(), bytes) };
        own
    };
    with(|emulator| emulator.recording.push((*launch, sizes.enumerate().map(saved).collect())));
    1
}

extern "C" fn record() -> *mut c_void {
    std::ptr::dangling_mut()
}

extern "C" fn replay(_: *mut c_void, times: c_long) -> c_int {
    let mut graph = with(|emulator| std::mem::take(&mut emulator.recording));
    for _ in 0..times {
        for (launch, values) in &mut graph {
            let mut arguments: Vec<*mut c_void> = values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
            run(&Launch { arguments: arguments.as_mut_ptr(), ..*launch }, true);
        }
    }
    1
}

extern "C" fn wait() -> c_int {
    1
}

fn run(launch: &Launch, is_in_graph: bool) {
    let name = unsafe { CStr::from_ptr(launch.name) }.to_string_lossy();
    let (hooks, samples) = with(|emulator| {
        let shared = emulator.memory.begin_launch(launch.shared_bytes as usize);
        let own = unsafe { &mut *emulator.hooks };
        (own.grid_size, own.block_size, own.dynamic_shared) = (launch.grid, launch.block, shared);
        (emulator.hooks, emulator.survey.as_mut().map(|survey| survey.warps_to_sample(&name, launch)))
    });
    let block = |number: u64| Block { hooks, launch, number };
    let Some(samples) = samples else {
        let blocks = launch.grid.iter().map(|count| u64::from(*count)).product();
        return (0..blocks).for_each(|number| block(number).run(None));
    };
    let mut counts = Vec::new();
    for (number, warp) in samples {
        block(number).run(Some(warp));
        counts.push(with(|emulator| std::mem::take(&mut emulator.tally).finish()));
        if counts.len() > 1 && counts.iter().map(|sample| sample.accesses).sum::<usize>() > estimate::LONG_WARP {
            break;
        }
    }
    with(|emulator| emulator.survey.iter_mut().next().map(|survey| survey.add(&name, launch, counts, is_in_graph)));
}
