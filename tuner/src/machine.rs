//! What this machine's processor offers.

use loopsmith_engine::Machine;

pub fn this_machine() -> Machine {
    #[cfg(target_arch = "x86_64")]
    let vector_bytes = match (is_x86_feature_detected!("avx512f"), is_x86_feature_detected!("avx")) {
        (true, _) => 64,
        (_, true) => 32,
        _ => 16,
    };
    #[cfg(not(target_arch = "x86_64"))]
    let vector_bytes = 16;
    Machine { vector_bytes, ..Machine::default() }
}

pub fn vector_registers() -> i64 {
    if cfg!(target_arch = "aarch64") || this_machine().vector_bytes == 64 { 32 } else { 16 }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The size of the data cache at `level`, from 1 to 3.
pub fn cache_bytes(level: usize) -> i64 {
    let (name, usual) = [
        (libc::_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        (libc::_SC_LEVEL2_CACHE_SIZE, 1 << 20),
        (libc::_SC_LEVEL3_CACHE_SIZE, 32 << 20),
    ][level - 1];
    Some(unsafe { libc::sysconf(name) }).filter(|bytes| *bytes > 0).unwrap_or(usual)
}

pub fn memory_bytes() -> i64 {
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) }
}

pub fn processor_name() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}
