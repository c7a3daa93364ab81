//! Random loop nests under random recipes, against the original. `LOOPSMITH_NESTS=FIRST..END` runs other seeds.

mod builds;
mod spellings;

use crate::support::Folder;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use std::collections::HashSet;
use std::ops::Range;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
/// Most random recipes are illegal, so for each nest many are drawn until a few are not.
const RECIPES: usize = 4;
const MAX_DRAWS: usize = 80;

struct Dice(ChaCha8Rng);

impl Dice {
    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.0.random_range(0..all.len())].clone()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    fn subscript(&mut self, depth: usize) -> String {
        let counter = self.pick(&COUNTERS[..depth]);
        let forms = ["@", "@", "@", "@", "@", "@ + 1", "@ + 2", "n - @", "@ / 2", "1"];
        self.pick(&forms).replace('@', counter)
    }

    fn element(&mut self, depth: usize, arrays: &[&str]) -> String {
        let (array, first, second) = (self.pick(arrays), self.subscript(depth), self.subscript(depth));
        match array {
            "f" => format!("f[({first}) * (n + 3) + {second}]"),
            "v" | "w" => format!("{array}[{first}]"),
            "s" => array.to_owned(),
            _ => format!("{array}[{first}][{second}]"),
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let mut read = || {
            let arrays: &[&str] = if self.chance(70) { &["x", "y", "w"] } else { &["a", "b", "f", "v", "s"] };
            self.element(depth, arrays)
        };
        let (first, second, target) = (read(), read(), self.element(depth, &["a", "a", "b", "f", "v", "s"]));
        let guard = self.pick(&["", "", "", "", "if (i % 3 != 1) ", "if (i + 4 < m) ", "if (w[i] > 0) "]);
        guard.to_owned()
            + &self.pick(&[
                format!("{target} += {first} * {second} / 4096;"),
                format!("{target} += x[i][{0}] * y[{0}][i];", COUNTERS[depth - 1]),
                format!("{target} = 0.5 * {first} - 0.25 * {second} + i;"),
                format!("{{ real t = 0.25 * {first}; {target} = t - 0.5 * ({second} < t ? t : {second}); }}"),
            ])
    }

    fn nest(&mut self, depth: usize, deepest: usize) -> String {
        let (counter, outer) = (COUNTERS[depth], if depth == 0 { "0" } else { self.pick(&COUNTERS[..depth]) });
        let (low, high) = (
            self.pick(&["0", "0", "0", "1", outer]),
            self.pick(&["n", "n", "m", "m - 1", if depth == 0 { "n" } else { outer }]),
        );
        let header = match self.pick(&[1, 1, 1, 1, 1, 2, -1]) {
            -1 => format!("for (int {counter} = {high} - 1; {counter} >= {low}; {counter}--)"),
            step => format!("for (int {counter} = {low}; {counter} < {high}; {counter} += {step})"),
        };
        let mut body =
            vec![if depth + 1 < deepest { self.nest(depth + 1, deepest) } else { self.statement(depth + 1) }];
        if self.chance(35) {
            let other = if depth + 1 < deepest && self.chance(50) {
                self.nest(depth + 1, depth + 2)
            } else {
                self.statement(depth + 1)
            };
            body.insert(self.pick(&[0, 1]), other);
        }
        format!("{header} {{\n{}\n}}", body.join("\n"))
    }

    fn kernel(&mut self, deepest: usize) -> String {
        let (real, first) = (self.pick(&["float", "double"]), self.nest(0, deepest));
        let second = if self.chance(30) { self.nest(0, 2) } else { String::new() };
        format!(
            "typedef {real} real;\nreal kernel(int n, int m, real a[][n + 3], real b[][n + 3], real *f, real *v, const real x[][n + 3], \
             const real y[][n + 3], const real *w, real s) {{\n{first}\n{second}\nreturn s;\n}}\n"
        )
    }

    fn recipe(&mut self, loops: &[&str], arrays: &[&str], is_cuda: bool) -> Vec<String> {
        let (mut steps, mut loops): (Vec<String>, Vec<String>) =
            (Vec::new(), loops.iter().map(|name| (*name).to_owned()).collect());
        for _ in 0..self.pick(&[0, 1, 1, 2, 3]) {
            let (first, second, size) = (self.pick(&loops), self.pick(&loops), self.pick(&[2, 3, 4, 8]));
            let step = self.pick(&[
                format!("permute: [{first}, {second}]"),
                format!("skew: {{loop: {first}, by: {second}}}"),
                format!("shift: {{loop: {first}, by: {size}}}"),
                format!("reverse: {first}"),
                format!("split: {first} < {size} * {second} - 9"),
                format!("diamond: {{time: {first}, space: {second}, size: {}}}", 2 * size),
                format!("distribute: {first}"),
                format!("fuse: {first}"),
                format!("tile: {{{first}: {size}}}"),
                format!("tile: {{{first}: {size}}}"),
            ]);
            loops.extend(
                (step.starts_with("tile") && !loops.contains(&format!("{first}_tile")))
                    .then(|| format!("{first}_tile")),
            );
            steps.push(step);
        }
        let (factor, mapped, inner) = (self.pick(&[2, 3, 4]), self.pick(&loops), self.pick(&loops));
        let mut last = vec![
            format!("unroll: {{{}: {factor}}}", self.pick(&loops)),
            format!("unroll_and_jam: {{{}: {factor}}}", self.pick(&loops)),
        ];
        match is_cuda {
            true => {
                let options =
                    [format!(", run: {{{inner}: 4}}"), ", reduce: true".into(), ", reduce: true".into(), String::new()];
                let (threads, option) = (self.pick(&[4, 6, 32]), self.pick(&options));
                steps.push(format!("map: {{grid: [{mapped}], block: {{{inner}: {threads}}}{option}}}"));
                last.push(format!("graph: {{loop: {}, iterations: {factor}}}", loops[0]));
            }
            false => {
                let (step, width) = (self.pick(&["vectorize", "vectorize", "simd"]), self.pick(&[4, 8, 16]));
                last.extend([format!("{step}: {{loop: {inner}, width: {width}}}"), format!("parallel: {mapped}")]);
            }
        }
        for into in [
            if is_cuda {
                self.pick(&["shared", "shared, stages: 3", "constant"])
            } else {
                self.pick(&["buffer", "buffer", "buffer, fastest: 0", "recomputed"])
            },
            "registers",
        ] {
            last.push(format!("copy: {{array: {}, at: {}, into: {into}}}", self.pick(arrays), self.pick(&loops)));
        }
        steps.extend(last.into_iter().filter(|_| self.chance(35)));
        steps
    }
}

/// Of some candidates, how many there were, and how many passed with other code than any before them.
#[derive(Debug, Default)]
struct Share {
    tried: usize,
    transformed: usize,
}

impl Share {
    /// `known` has the hashes of the code so far, at first that of the untransformed nest.
    fn add(&mut self, trials: &[Value], known: &mut HashSet<String>) {
        self.tried += trials.len();
        let passed = trials.iter().filter(|trial| trial["outcome"] == "correct");
        self.transformed += passed.filter(|trial| known.insert(trial["code"].to_string())).count();
    }
}

/// Checks a nest under `written` recipes and under `automatic` ones.
fn check_nest(seed: u64, target: &str, [written, automatic]: &mut [Share; 2]) {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
    let deepest = dice.pick(&[2, 2, 3]);
    let (kernel, exact) = (dice.kernel(deepest), if seed.is_multiple_of(2) { "--exact" } else { "" });
    println!("seed {seed}:\n{kernel}");
    let folder = Folder::with(&[("nest.c", &kernel)]);
    let Ok(report) =
        serde_json::from_slice::<Value>(&folder.command("tune inspect nest.c --json").output().unwrap().stdout)
    else {
        folder.fails("tune inspect nest.c", 2, &["this loop has no effect"]);
        return;
    };
    let region = &report["regions"][0];
    let names = |list: &str| {
        region[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.get("name").unwrap_or(it).as_str().unwrap())
            .collect::<Vec<_>>()
    };
    let (loops, arrays) = (names("loops"), [names("live_in"), names("live_out")].concat());
    if loops.is_empty() {
        return;
    }
    let mut space = format!("parameters: {{CHOICE: {{from: 0, to: {RECIPES}}}}}\nrecipe:\n");
    let is_accepted = |steps: &Vec<String>| {
        folder.write("drawn.yaml", format!("recipe: [{}]", steps.join(", ")));
        let apply = format!("tune apply nest.c --recipe drawn.yaml --target {target} {exact} -o out.c");
        let (status, _, said) = folder.start(&apply).finish();
        assert!(matches!(status, Some(0 | 2)), "{steps:?}: {said}");
        status == Some(0)
    };
    let drawn =
        (0..MAX_DRAWS).map(|_| dice.recipe(&loops, &arrays, target == "cuda")).filter(|steps| !steps.is_empty());
    for (choice, steps) in (1..=RECIPES).zip(drawn.filter(is_accepted)) {
        space.extend(steps.iter().map(|step| format!("  - {{{step}, when: CHOICE == {choice}}}\n")));
    }
    println!("{space}");
    folder.write("space.yaml", space);
    let sizes: String = [("n", 29), ("m", 23)]
        .iter()
        .filter(|(name, _)| report.to_string().contains(&format!("\"{name}\"")))
        .map(|(name, size)| format!(" --size {name}={size}"))
        .collect();
    let common = format!("nest.c{sizes} --target {target} {exact}");
    folder.check(&format!("{common} --space space.yaml --strategy exhaustive --budget 1h"));
    let (empty, others): (Vec<Value>, Vec<Value>) =
        folder.trials("checked").into_iter().partition(|trial| trial["parameters"]["CHOICE"] == 0);
    let plain = HashSet::from([empty[0]["code"].to_string()]);
    written.add(&others, &mut plain.clone());
    folder.check(&format!("{common} --trials 6 --seed {seed}"));
    automatic.add(&folder.trials("checked"), &mut plain.clone());
}

/// Those of `LOOPSMITH_NESTS`, or else the `usual` ones.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(asked) = std::env::var("LOOPSMITH_NESTS") else { return usual };
    let (first, end) = asked.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn check_nests(target: &str, usual: Range<u64>) {
    let mut shares = <[Share; 2]>::default();
    seeds(usual).for_each(|seed| check_nest(seed, target, &mut shares));
    println!("written and automatic recipes on {target}: {shares:?}");
    // An engine that refuses recipes, or leaves the loops as they are, gives right results and has shown nothing.
    assert!(shares.iter().all(|share| share.transformed * 3 > share.tried), "{shares:?}");
}

#[test]
fn random_recipes_keep_the_results_of_random_nests_on_the_cpu() {
    check_nests("cpu", 0..8);
}

#[test]
fn random_recipes_keep_the_results_of_random_nests_in_the_emulator() {
    check_nests("cuda", 8..12);
}
