//! Several processes on one run directory: second commands, `tune worker`, and `--devices` on the mock driver.

use crate::overnight::{TUNE, folder};
use crate::support::{Folder, Running, SCALE, distinct, succeed, wait_until};

const ON_GPUS: &str = "tune scale.c --space gpu.yaml --out run";

pub fn gpu_folder() -> Folder {
    let space = "sizes: {n: 40}\nparameters: {B: [2, 4, 8, 16]}\nrecipe: [plan: {pack: false, block: [B, 8]}]";
    Folder::with(&[("scale.c", SCALE), ("gpu.yaml", space)])
}

#[test]
fn of_two_commands_started_on_one_directory_one_is_refused_and_the_other_is_unharmed() {
    let (folder, line) = (folder(), format!("{TUNE} --out run --trials"));
    let both = [(); 2].map(|()| folder.start(&format!("{line} 900")));
    wait_until("trials had ended", || folder.trials("run").len() > 3);
    folder.fails(&format!("{line} 900"), 2, &["another `tune` is using run"]);
    folder.fails(&format!("{line} 900 --size n=9"), 2, &["another kernel, space, size or device"]);
    both.iter().for_each(|run| run.signal(libc::SIGTERM));
    let mut ends = both.map(Running::finish);
    ends.sort();
    assert!(ends[0].2.contains("interrupted") && ends[1].2.contains("another `tune` is using run"), "{ends:?}");
    let wanted = folder.trials("run").len() + 1;
    folder.run(&format!("{line} {wanted}"));
    assert_eq!([folder.trials("run").len(), distinct(&folder.trials("run"))], [wanted; 2]);
}

#[test]
fn workers_share_a_space_and_take_over_the_points_of_one_that_is_killed() {
    let folder = folder();
    folder.write("space.yaml", folder.read("space.yaml").replace("999", "41"));
    assert!(
        folder
            .run(&format!("{TUNE} --strategy exhaustive --trials 99 --prepare --out run"))
            .contains("tune worker run")
    );
    assert!(folder.run("tune status run").starts_with("state     waiting"));
    let start = || Running::start(folder.command("tune worker ../run").current_dir(folder.path("tmp")));
    let victim = start();
    wait_until("a trial had ended", || !folder.trials("run").is_empty());
    let others = [start(), start()];
    wait_until("all three had joined", || folder.journals("run").len() == 4);
    drop(victim);
    let [first, second] = others.map(Running::finish);
    assert!(first.0 == Some(0) && second.0 == Some(0) && first.1 == second.1, "{first:?} {second:?}");
    assert_eq!([folder.trials("run").len(), distinct(&folder.trials("run"))], [40; 2]);
    assert!(folder.journals("run")[..3].iter().all(|journal| !journal.is_empty()));

    // All number the trials alike.
    let (summary, table) = (folder.summary("run"), folder.run("tune export run --format csv"));
    if let Some(winner) = summary["winner"].as_u64() {
        assert!(table.contains(&format!("\n{winner},{},correct", summary["parameters"]["T"])));
    }
    folder.write("scale.c", SCALE.replace("*=", "+="));
    folder.fails("tune worker run", 2, &["differs from that of the run"]);
    folder.assert_nothing_is_left();
}

#[test]
fn a_worker_learns_from_the_trials_of_another() {
    let space = "sizes: {n: 200}\nparameters: {T: [1, 2], IDLE: {from: 1, to: 500}}\nrecipe: [tile: {i: 4 * T}]";
    let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", space)]);
    folder.run(&format!("{TUNE} --trials 20 --out run"));
    folder.run(&format!("{TUNE} --trials 30 --prepare --out run"));
    folder.run("tune worker run");
    let journals = folder.journals("run");
    let is_known = |trial: &serde_json::Value| journals[1].iter().any(|earlier| earlier["seconds"] == trial["seconds"]);
    assert!(journals[0].len() == 10 && journals[0].iter().all(is_known), "both codes had been timed");
    assert_eq!(distinct(&journals.concat()), 30);
}

#[test]
fn like_gpus_share_a_run_and_an_unlike_one_gets_its_own() {
    let folder = gpu_folder();
    // Of the machine's five, the command sees three, and the second of those is of another model.
    let mut command = folder.on_mock_gpus("CABCA", &format!("{ON_GPUS} --devices all --trials 3"));
    let printed = succeed(command.env("CUDA_VISIBLE_DEVICES", "4,2,1"));
    let inner =
        format!("run/{}", folder.names_in("run").iter().find(|name| name.starts_with("on-Mock-GPU-B")).unwrap());
    for (run, model, journals) in [("run", "A", 3), (&inner, "B", 1)] {
        assert_eq!(folder.summary(run)["device"], format!("the GPU (Mock GPU {model}, sm_80)"));
        assert_eq!((folder.journals(run).len(), distinct(&folder.trials(run))), (journals, 3));
        assert_eq!(folder.outcomes(run), ["correct"; 3]);
        assert!(printed.contains(&format!("{run}/best.c")), "{printed}");
    }
    assert_eq!(folder.run("tune status run").matches("state     finished").count(), 2);
    let mut absent = folder.on_mock_gpus("AAA", &format!("{ON_GPUS} --devices 0,1"));
    let (code, _, said) = Running::start(absent.env("CUDA_VISIBLE_DEVICES", "2")).finish();
    assert!(code == Some(2) && said.contains("there is no device 1"), "{said}");
}

#[test]
fn gpus_take_up_a_run_that_was_killed_with_trials_under_way() {
    let (folder, line) = (gpu_folder(), format!("{ON_GPUS} --check-only --trials 2"));
    let run = Running::start(folder.on_mock_gpus("A", &line).env("MOCK_SICK", "0"));
    wait_until("it had claimed both", || folder.start("tune status run").finish().1.contains(": 2 trials under way"));
    drop(run);
    succeed(&mut folder.on_mock_gpus("A", &format!("{line} --devices 0")));
    assert_eq!(folder.outcomes("run"), ["correct"; 2]);
}

#[test]
fn a_gpu_that_stops_answering_is_set_aside_and_the_other_finishes_its_trials() {
    let folder = gpu_folder();
    let mut command = folder.on_mock_gpus("AA", &format!("{ON_GPUS} --devices 0,1 --trials 9 --timeout 1s"));
    let printed = succeed(command.env("MOCK_SICK", "1"));
    assert!(printed.contains("device 1 left the search: the GPU has stopped answering"), "{printed}");
    assert_eq!((folder.outcomes("run"), distinct(&folder.trials("run"))), (vec!["correct".to_owned(); 4], 4));
    folder.assert_nothing_is_left();
}
