//! The launchers' calls on a real GPU, through the driver API, with the kernels timed by events.
//!
//! An error can spoil the context for good, so a worker that has seen one is replaced.

use super::build::Module;
use super::calls::{Calls, Launch};
use super::nvrtc::Version;
use anyhow::{Result, anyhow, bail};
use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUmemorytype};
use libloading::Library;
use loopsmith_engine::Gpu;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int, c_long, c_void};
use std::ptr::null_mut;

/// Twice the L2 cache of current GPUs.
const FLUSH_BYTES: usize = 256 << 20;
const PROBE_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub arch: String,
    pub limits: Gpu,
    /// The latest CUDA that the driver supports.
    pub driver: Version,
}

struct Session {
    /// Each with the names of its kernels.
    modules: Vec<(sys::CUmodule, Vec<String>)>,
    functions: HashMap<CString, sys::CUfunction>,
    /// Recorded before the first launch of a call, and after its last.
    events: [sys::CUevent; 2],
    has_launched: bool,
    /// Freed once the time is taken, since freeing waits for the device.
    released: Vec<sys::CUdeviceptr>,
    /// Memory to overwrite before the first launch, to empty the cache.
    flush: Option<sys::CUdeviceptr>,
    kernel_seconds: f64,
    error: Option<String>,
}

thread_local!(static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) });

fn start_driver() -> Result<()> {
    if !unsafe { sys::is_culib_present() } {
        bail!("the NVIDIA driver's libcuda is not installed");
    }
    cuda::init().map_err(reported)
}

fn reported(error: DriverError) -> anyhow::Error {
    anyhow!("the driver reports {:?}", error.0)
}

fn first_device() -> Result<sys::CUdevice> {
    start_driver()?;
    cuda::device::get(0).map_err(reported)
}

/// How many GPUs are visible.
pub fn count() -> Result<usize> {
    start_driver()?;
    Ok(cuda::device::get_count().map_err(reported)? as usize)
}

/// Has the GPU clear some memory, and waits for that. Making a context is slow, so `on_start` is called after it.
pub fn probe(on_start: impl FnOnce()) -> Result<()> {
    let device = first_device()?;
    let work = || unsafe {
        cuda::ctx::set_current(cuda::primary_ctx::retain(device)?)?;
        on_start();
        let memory = cuda::malloc_sync(PROBE_BYTES)?;
        cuda::memset_d8_sync(memory, 0, PROBE_BYTES)?;
        cuda::ctx::synchronize()?;
        cuda::free_sync(memory)
    };
    work().map_err(reported)
}

/// The first visible GPU, or why there is none.
pub fn describe() -> Result<Description> {
    let device = first_device()?;
    let attribute = |which: Attribute| unsafe { cuda::device::get_attribute(device, which) }.map(i64::from);
    let limits = Gpu {
        capability: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        resident_shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        resident_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        resident_blocks: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
    };
    let mut version = 0;
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let driver = Version { major: version / 1000, minor: version % 1000 / 10 };
    Ok(Description { name: cuda::device::get_name(device)?, arch: format!("sm_{}", limits.capability), limits, driver })
}

/// Makes `library` run on the GPU, with the kernels of `modules` in place of those loaded before.
pub fn bind(library: &Library, modules: &[Module], flushes_cache: bool) -> Result<()> {
    load(modules, flushes_cache)?;
    Calls { allocate, release, copy, launch, record, replay, wait }.bind(library)
}

pub(super) fn load(modules: &[Module], flushes_cache: bool) -> Result<()> {
    SESSION.with_borrow_mut(|slot| unsafe {
        let session = match slot {
            Some(session) => session,
            None => {
                cuda::ctx::set_current(cuda::primary_ctx::retain(first_device()?)?)?;
                let event = || cuda::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT);
                let (events, flush) =
                    ([event()?, event()?], flushes_cache.then(|| cuda::malloc_sync(FLUSH_BYTES)).transpose()?);
                slot.insert(Session {
                    modules: Vec::new(),
                    functions: HashMap::new(),
                    events,
                    has_launched: false,
                    released: Vec::new(),
                    flush,
                    kernel_seconds: 0.0,
                    error: None,
                })
            }
        };
        session.functions.clear();
        for (loaded, _) in session.modules.drain(..) {
            cuda::module::unload(loaded)?;
        }
        for module in modules {
            let image = std::fs::read(module.cubin())?;
            session.modules.push((cuda::module::load_data(image.as_ptr().cast())?, module.kernels.clone()));
        }
        Ok(())
    })
}

/// Memory that stays until the process ends.
pub(super) fn filled_memory(bytes: usize) -> Result<u64> {
    let fill = |memory| unsafe { cuda::memset_d8_sync(memory, 1, bytes) }.map(|()| memory);
    unsafe { cuda::malloc_sync(bytes) }.and_then(fill).map_err(reported)
}

/// The time of one launch of a loaded kernel, each of whose arguments has 8 bytes.
pub(super) fn time_kernel(name: &CStr, blocks: u32, threads: u32, arguments: &mut [u64]) -> Result<f64> {
    let mut addresses: Vec<*mut c_void> = arguments.iter_mut().map(|it| std::ptr::from_mut(it).cast()).collect();
    launch(&Launch {
        name: name.as_ptr(),
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes: 0,
        stream: null_mut(),
        arguments: addresses.as_mut_ptr(),
        run: None,
        sizes: std::ptr::null(),
    });
    wait();
    kernel_seconds()
}

/// The time of the kernels in the last call, or the first error that the driver has reported.
pub fn kernel_seconds() -> Result<f64> {
    SESSION.with_borrow_mut(|session| match session {
        Some(Session { error: None, kernel_seconds, .. }) => Ok(std::mem::take(kernel_seconds)),
        Some(Session { error: Some(error), .. }) => bail!("{error}"),
        None => bail!("no kernels are loaded"),
    })
}

impl Session {
    fn module_with(&self, kernel: &CStr) -> Result<sys::CUmodule, DriverError> {
        match self.modules.iter().find(|(_, names)| names.iter().any(|name| name.as_bytes() == kernel.to_bytes())) {
            Some((module, _)) => Ok(*module),
            None => Err(DriverError(sys::CUresult::CUDA_ERROR_NOT_FOUND)),
        }
    }

    fn free_unless_timing(&mut self) -> Result<(), DriverError> {
        let released = if self.has_launched { Vec::new() } else { std::mem::take(&mut self.released) };
        released.into_iter().try_for_each(|memory| unsafe { cuda::free_sync(memory) })
    }

    /// Starts the clock, if this is the call's first work for the device.
    fn start_timing(&mut self) -> Result<(), DriverError> {
        if std::mem::replace(&mut self.has_launched, true) {
            return Ok(());
        }
        self.flush.map_or(Ok(()), |memory| unsafe { cuda::memset_d8_sync(memory, 0, FLUSH_BYTES) })?;
        unsafe { cuda::event::record(self.events[0], null_mut()) }
    }
}

/// Runs `work`, and notes its failure under the name `what`.
fn attempt<T>(what: &str, work: impl FnOnce(&mut Session) -> Result<T, DriverError>) -> Option<T> {
    SESSION.with_borrow_mut(|session| {
        let session = session.as_mut()?;
        work(session).map_err(|error| session.error.get_or_insert(format!("{what}: {:?}", error.0)).len()).ok()
    })
}

extern "C" fn allocate(bytes: c_long) -> u64 {
    attempt("allocating", |_| unsafe { cuda::malloc_sync(bytes as usize) }).unwrap_or(0)
}

extern "C" fn release(memory: u64) {
    let run = |session: &mut Session| {
        session.released.extend((memory != 0).then_some(memory));
        session.free_unless_timing()
    };
    attempt("freeing", run);
}

fn largest_pitch() -> c_long {
    let ask = |_: &mut Session| unsafe {
        cuda::device::get_attribute(cuda::device::get(0)?, Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)
    };
    attempt("copying", ask).map_or(0, c_long::from)
}

extern "C" fn copy(to: u64, from: u64, width: c_long, rows: c_long, pitch: c_long, to_device: c_int) -> c_int {
    if rows > 1 && pitch > largest_pitch() {
        let mut starts = (0..rows).map(|row| (row * pitch) as u64);
        return starts.all(|start| copy(to + start, from + start, width, 1, 0, to_device) != 0).into();
    }
    let (width, rows, pitch) = (width as usize, rows as usize, pitch as usize);
    let (on_host, on_device) = (CUmemorytype::CU_MEMORYTYPE_HOST, CUmemorytype::CU_MEMORYTYPE_DEVICE);
    let run = |_: &mut Session| unsafe {
        match (rows == 1 || width == pitch, to_device != 0) {
            (true, true) => sys::cuMemcpyHtoD_v2(to, from as *const c_void, width * rows),
            (true, false) => sys::cuMemcpyDtoH_v2(to as *mut c_void, from, width * rows),
            (false, to_device) => sys::cuMemcpy2DUnaligned_v2(&sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: if to_device { on_host } else { on_device },
                srcHost: from as *const c_void,
                srcDevice: from,
                srcArray: null_mut(),
                srcPitch: pitch,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: if to_device { on_device } else { on_host },
                dstHost: to as *mut c_void,
                dstDevice: to,
                dstArray: null_mut(),
                dstPitch: pitch,
                WidthInBytes: width,
                Height: rows,
            }),
        }
        .result()
    };
    attempt("copying", run).is_some().into()
}

extern "C" fn launch(launch: &Launch) -> c_int {
    let run = |session: &mut Session| unsafe {
        let (name, [gx, gy, gz], [bx, by, bz]) = (CStr::from_ptr(launch.name), launch.grid, launch.block);
        if !session.functions.contains_key(name) {
            let function = cuda::module::get_function(session.module_with(name)?, name.to_owned())?;
            let most_shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            sys::cuFuncSetAttribute(function, most_shared, launch.shared_bytes as c_int).result()?;
            session.functions.insert(name.to_owned(), function);
        }
        session.start_timing()?;
        let (function, shared, stream) = (session.functions[name], launch.shared_bytes, launch.stream.cast());
        sys::cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, launch.arguments, null_mut()).result()
    };
    attempt("launching", run).is_some().into()
}

extern "C" fn record() -> *mut c_void {
    let run = |session: &mut Session| unsafe {
        session.start_timing()?;
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
        sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).result()?;
        Ok(stream.cast())
    };
    attempt("recording a graph", run).unwrap_or(null_mut())
}

extern "C" fn replay(recording: *mut c_void, times: c_long) -> c_int {
    let run = |_: &mut Session| unsafe {
        let (mut graph, mut runnable) = (null_mut(), null_mut());
        sys::cuStreamEndCapture(recording.cast(), &mut graph).result()?;
        sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).result()?;
        (0..times).try_for_each(|_| sys::cuGraphLaunch(runnable, null_mut()).result())?;
        sys::cuGraphExecDestroy(runnable).result()?;
        sys::cuGraphDestroy(graph).result()?;
        cuda::stream::destroy(recording.cast())
    };
    attempt("running a graph", run).is_some().into()
}

extern "C" fn wait() -> c_int {
    let run = |session: &mut Session| unsafe {
        let [start, end] = session.events;
        if std::mem::take(&mut session.has_launched) {
            cuda::event::record(end, null_mut())?;
            cuda::event::synchronize(end)?;
            session.kernel_seconds = f64::from(cuda::event::elapsed(start, end)?) / 1e3;
        }
        session.free_unless_timing()
    };
    attempt("running the kernels", run).is_some().into()
}
