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
    let vector_registers = if cfg!(target_arch = "aarch64") || vector_bytes == 64 { 32 } else { 16 };
    Machine { vector_bytes, vector_registers, cache_bytes: [cache_bytes(1), cache_bytes(2)], ..Machine::default() }
}

/// Those that this process may use, by its affinity and the quota of its cgroup.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// How many threads a parallel loop gets: those `asked` for, or else those of `OMP_NUM_THREADS` or one for each core,
/// as far as OpenMP's own limits allow.
pub fn threads(asked: Option<u16>) -> u16 {
    // In a list, the first number is for the outermost loop.
    let setting = |name: &str| std::env::var(name).ok()?.split(',').next()?.trim().parse::<usize>().ok();
    let count = |name: &str| setting(name).filter(|count| *count > 0);
    let wanted = asked.map(usize::from).or_else(|| count("OMP_NUM_THREADS")).unwrap_or_else(cores);
    let limit = if setting("OMP_MAX_ACTIVE_LEVELS") == Some(0) { Some(1) } else { count("OMP_THREAD_LIMIT") };
    wanted.min(limit.unwrap_or(wanted)).try_into().unwrap_or(u16::MAX)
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

/// The machine's, or less where a cgroup or `ulimit` says so.
pub fn memory_bytes() -> i64 {
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let of_process = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    });
    of_process.into_iter().chain(crate::cgroup::memory_limit()).fold(installed as u64, u64::min) as i64
}

pub fn processor_name() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}
