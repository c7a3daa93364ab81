//! What the operating system says of this host and its processes.

use std::path::Path;

pub fn name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().replace('/', "-")
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub resident_bytes: u64,
    pub cpu_seconds: f64,
}

impl Usage {
    /// Zero for a process that has gone.
    pub fn of(process: u32) -> Usage {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        let fields: Vec<&str> = stat.rsplit_once(") ").map_or(Vec::new(), |(_, rest)| rest.split(' ').collect());
        // Numbered as in proc(5), where the first after the name is 3.
        let field = |number: usize| fields.get(number - 3).and_then(|it| it.parse::<u64>().ok()).unwrap_or(0);
        let (page, ticks) = unsafe { (libc::sysconf(libc::_SC_PAGESIZE), libc::sysconf(libc::_SC_CLK_TCK)) };
        Usage { resident_bytes: field(24) * page as u64, cpu_seconds: (field(14) + field(15)) as f64 / ticks as f64 }
    }
}

/// The memory of all that `process` has started, and that those have.
pub fn resident_bytes_below(process: u32) -> u64 {
    let threads = Path::new(&format!("/proc/{process}/task")).read_dir().into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().filter_map(|child| child.parse().ok());
    children.map(|child| Usage::of(child).resident_bytes + resident_bytes_below(child)).sum()
}
