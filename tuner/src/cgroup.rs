//! The memory limit that a container, Slurm or systemd has put on this process.

use std::path::Path;

pub fn memory_limit() -> Option<u64> {
    memory_limit_in(Path::new("/sys/fs/cgroup"), &std::fs::read_to_string("/proc/self/cgroup").ok()?)
}

/// The least limit of the groups in `membership` and of those above them. A container may see its own group as `root`.
fn memory_limit_in(root: &Path, membership: &str) -> Option<u64> {
    let mut files = Vec::new();
    for line in membership.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let names: &[&str] = match controllers {
            "" => &["memory.max", "memory.high"],
            _ if controllers.split(',').any(|it| it == "memory") => &["memory.limit_in_bytes"],
            _ => continue,
        };
        for level in Path::new(group.trim_start_matches('/')).ancestors() {
            files.extend(names.iter().map(|name| root.join(controllers).join(level).join(name)));
        }
    }
    files.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(files: &[(&str, &str)], membership: &str) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
        }
        memory_limit_in(root.path(), membership)
    }

    #[test]
    fn the_least_limit_above_the_process_holds() {
        let files = [("job/memory.max", "700\n"), ("job/step/memory.max", "max\n"), ("other/memory.max", "5\n")];
        assert_eq!(limit(&files, "0::/job/step\n"), Some(700));
        assert_eq!(limit(&files, "0::/\n"), None);
        assert_eq!(limit(&[("memory.max", "700\n"), ("memory.high", "600\n")], "0::/\n"), Some(600));
    }

    #[test]
    fn version_1_is_read_also_where_a_container_sees_only_its_own_group() {
        let membership = "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n";
        assert_eq!(limit(&[("memory/docker/abc/memory.limit_in_bytes", "300\n")], membership), Some(300));
        assert_eq!(limit(&[("memory/memory.limit_in_bytes", "200\n")], membership), Some(200));
    }
}
