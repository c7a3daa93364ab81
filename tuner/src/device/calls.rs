//! The calls that launchers make, as a table that a GPU or the emulator fills. It mirrors calls.h.

use anyhow::Result;
use libloading::Library;
use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Launch {
    pub name: *const c_char,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    /// Null, or what `record` gave.
    pub stream: *mut c_void,
    pub arguments: *mut *mut c_void,
    /// In the emulator, runs one thread.
    pub run: Option<unsafe extern "C" fn(*mut *mut c_void)>,
    /// In the emulator, the size of each argument, then 0.
    pub sizes: *const c_long,
}

/// Each call returns 0 if it fails.
#[repr(C)]
pub struct Calls {
    pub allocate: extern "C" fn(c_long) -> u64,
    pub release: extern "C" fn(u64),
    /// To, from, the bytes in a row, the rows, their distance, and whether it is to the device.
    pub copy: extern "C" fn(u64, u64, c_long, c_long, c_long, c_int) -> c_int,
    pub launch: extern "C" fn(&Launch) -> c_int,
    /// A stream whose launches make a graph, and do not run.
    pub record: extern "C" fn() -> *mut c_void,
    /// Ends that stream, and runs its graph so many times.
    pub replay: extern "C" fn(*mut c_void, c_long) -> c_int,
    pub wait: extern "C" fn() -> c_int,
}

impl Calls {
    pub fn bind(self, library: &Library) -> Result<()> {
        unsafe { library.get::<*mut Calls>(b"loopsmith_calls")?.write(self) };
        Ok(())
    }
}
