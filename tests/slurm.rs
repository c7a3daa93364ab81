//! `--slurm` on a real Slurm, whose daemons the test starts for itself.

use crate::overnight::{TUNE, folder};
use crate::support::{Folder, Running, distinct, succeed, text, wait_until};
use std::process::Command;

/// One node that claims two processors. Dropping this cancels the jobs and ends the daemons.
struct Cluster<'a> {
    folder: &'a Folder,
    daemons: Vec<Running>,
}

impl<'a> Cluster<'a> {
    fn start(folder: &'a Folder) -> Self {
        let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let (home, user, host) = (folder.path("slurm"), folder.run("id -un"), folder.run("uname -n"));
        let (home, user, host) = (home.display(), user.trim(), host.trim());
        // The daemons listen only on the host's own name, which is a loopback address on Debian.
        let configuration = format!(
            "ClusterName=test\nSlurmctldHost=localhost({host})\nSlurmctldPort={controller}\nSlurmdPort={node}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmUser={user}\nSlurmdUser={user}\n\
             AuthInfo=socket={home}/munge.socket,cred_expire=5\nStateSaveLocation={home}\nSlurmdSpoolDir={home}\n\
             SlurmctldPidFile={home}/controller.pid\nSlurmdPidFile={home}/node.pid\nMailProg=/bin/true\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nSelectType=select/cons_tres\n\
             SelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\n\
             SchedulerParameters=sched_interval=1,batch_sched_delay=0\n\
             NodeName=only NodeAddr={host} CPUs=2\nPartitionName=night Nodes=only\n"
        );
        folder.write("slurm/slurm.conf", configuration);
        folder.run("/usr/sbin/mungekey --keyfile slurm/munge.key");
        let mut cluster = Cluster { folder, daemons: Vec::new() };
        let files = ["key", "pid", "seed"].map(|kind| format!("--{kind}-file={home}/munge.{kind}")).join(" ");
        cluster.launch(&format!("munged --foreground --force --socket={home}/munge.socket {files}"));
        wait_until("munged listened", || folder.path("slurm/munge.socket").exists());
        cluster.launch(&format!("slurmctld -D -L {home}/controller.log"));
        cluster.launch(&format!("slurmd -D -N only -L {home}/node.log"));
        wait_until("the node was up", || cluster.ask("sinfo -h -o %T") == "idle\n");
        cluster
    }

    fn launch(&mut self, line: &str) {
        self.daemons.push(Running::start(&mut self.command(&format!("/usr/sbin/{line}"))));
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.folder.command(line);
        command.env("SLURM_CONF", self.folder.path("slurm/slurm.conf"));
        command
    }

    fn ask(&self, line: &str) -> String {
        text(&self.command(line).output().unwrap().stdout)
    }

    fn wait_for_jobs(&self) {
        wait_until("the queue was empty", || self.ask("squeue -h").is_empty());
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        self.ask("scancel --partition night");
        self.wait_for_jobs();
    }
}

#[test]
fn on_a_real_slurm_two_workers_lose_nothing_when_one_is_cancelled_and_requeued() {
    let (folder, run) = (folder(), "it's $(touch planted) 100%j");
    let cluster = Cluster::start(&folder);
    let line = format!("{TUNE} --trials 50 --out {} --slurm 2", shlex::try_quote(run).unwrap());
    let (code, _, said) = Running::start(&mut cluster.command(&format!("{line} --sbatch '-p absent'"))).finish();
    assert!(code == Some(1) && said.contains("invalid partition"), "{said}");

    // Candidates are built only while the gate is open, so the search cannot end before the worker is back.
    folder.write(
        "cc",
        "#!/bin/sh\ncase \"$*\" in *candidate.so*) while [ -e closed ]; do sleep 0.1; done;; esac\nexec cc \"$@\"\n",
    );
    folder.run("chmod +x cc");
    std::fs::remove_dir_all(folder.path(run)).unwrap();
    let printed = succeed(&mut cluster.command(&format!("{line} --cc ./cc --sbatch '-p night --time 10'")));
    let job = printed.split_whitespace().nth(1).unwrap();
    wait_until("both had trials", || folder.journals(run).iter().filter(|journal| journal.len() > 1).count() == 2);
    folder.write("closed", "");
    let (before, log) = (folder.trials(run), format!("{run}/slurm-{job}_2.log"));
    succeed(&mut cluster.command(&format!("scontrol requeue {job}_2")));
    wait_until("the worker had started again", || folder.read(&log).matches("tuning scale.c").count() == 2);
    std::fs::remove_file(folder.path("closed")).unwrap();
    cluster.wait_for_jobs();

    let (trials, log) = (folder.trials(run), folder.read(&log));
    assert!(log.contains("CANCELLED") && log.contains("interrupted") && log.contains("trials    50 in"), "{log}");
    assert!(before.iter().all(|trial| trials.contains(trial)) && trials.iter().all(|it| it["outcome"] == "correct"));
    assert_eq!((trials.len(), distinct(&trials), &folder.summary(run)["trials"]), (50, 50, &50.into()));
    assert!(folder.path(&format!("{run}/best.c")).exists() && !folder.path("planted").exists());
    drop(cluster);
    folder.assert_nothing_is_left();
}
