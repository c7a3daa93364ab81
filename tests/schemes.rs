//! The planner's schemes: what each does, what it offers to the search, and its page of the manual.
//!
//! With `LOOPSMITH_BLESS=1` these tests write the snapshots and the page anew. Read the difference before you commit it.

use crate::support::{Folder, SCALE, assert_has, repository};
use loopsmith_engine::{Key, Target, common_keys, schemes_for};
use serde_json::{Value, json};

/// For each scheme, a kernel to which it applies.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("cpu", "pipeline", "kernels/corners.c"),
    ("cpu", "fused_stages", "kernels/blur.c"),
    ("cpu", "time_tiles", "kernels/heat.c"),
    ("cpu", "transposed_rows", "kernels/smooth.c"),
    ("cpu", "blocked_solver", "kernels/trsm.c"),
    ("cpu", "panels", "tests/schemes/orthogonalise.c"),
    ("cpu", "pivots", "tests/schemes/relax_paths.c"),
    ("cpu", "product", "kernels/gemm.c"),
    ("cpu", "sweep", "kernels/atax.c"),
    ("cpu", "skewed_rows", "kernels/align.c"),
    ("cpu", "interleaved_rows", "kernels/align.c"),
    ("cuda", "time_tiles", "kernels/heat.c"),
    ("cuda", "shared_sums", "kernels/atax.c"),
    ("cuda", "warpgroup_product", "kernels/hgemm.c"),
    ("cuda", "tensor_product", "kernels/hgemm.c"),
    ("cuda", "product", "kernels/hgemm.c"),
    ("cuda", "pointwise", "kernels/heat.c"),
    ("cuda", "pivots", "tests/schemes/relax_paths.c"),
    ("cuda", "wavefront", "kernels/align.c"),
];
const TARGETS: [(&str, &str, Target); 2] = [("cpu", "the CPU", Target::Cpu), ("cuda", "a GPU", Target::Cuda)];

#[track_caller]
fn assert_stored(path: &str, text: &str) {
    if std::env::var_os("LOOPSMITH_BLESS").is_some() {
        std::fs::write(repository(path), text).unwrap();
    }
    let stored = std::fs::read_to_string(repository(path)).unwrap_or_default();
    assert!(stored == text, "{path} is not this; if the change is meant, set LOOPSMITH_BLESS=1:\n{text}");
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// The first nest of the file to which the scheme applies, and what it offers there.
fn offer(folder: &Folder, (target, scheme, file): (&str, &str, &str)) -> (Value, Value) {
    let report = folder.run(&format!("tune inspect {file} --json --portable --target {target}"));
    let report: Value = serde_json::from_str(&report).unwrap();
    for nest in items(&report["regions"]).flat_map(|region| items(&region["plan"]["nests"])) {
        if let Some(offer) = items(&nest["offers"]).find(|offer| offer["scheme"] == scheme) {
            return (nest.clone(), offer.clone());
        }
    }
    panic!("{scheme} applies to no nest of {file}")
}

#[test]
fn each_scheme_resolves_to_its_snapshot() {
    let folder = Folder::with(&[]);
    for (name, _, target) in TARGETS {
        for scheme in schemes_for(target) {
            let example = EXAMPLES.iter().find(|(own, theirs, _)| (*own, *theirs) == (name, scheme.name));
            let example = *example.unwrap_or_else(|| panic!("{} has no example", scheme.name));
            let (nest, offer) = offer(&folder, example);
            let mut text = format!("{} {}\n", example.2, nest["name"].as_str().unwrap());
            text.extend(items(&offer["parameters"]).map(|it| format!("{}: {}\n", it["key"], it["values"])));
            text.extend(items(&offer["steps"]).map(|step| format!("{step}\n")));
            assert_stored(&format!("tests/schemes/{name}-{}.txt", scheme.name), &text.replace('"', ""));
        }
    }
}

#[test]
fn each_parameter_that_a_scheme_offers_changes_the_code() {
    let folder = Folder::with(&[]);
    let all = std::env::var_os("LOOPSMITH_ALL_SCHEMES").is_some();
    let is_quick =
        |(target, scheme, _): &&(&str, &str, &str)| *target == "cpu" && ["product", "sweep"].contains(scheme);
    let mut idle = Vec::new();
    for example @ (target, scheme, file) in EXAMPLES.iter().filter(|example| all || is_quick(example)) {
        let (nest, offer) = offer(&folder, *example);
        let code = |mut keys: Value| {
            (keys["nest"], keys["scheme"]) = (nest["name"].clone(), json!(scheme));
            folder.write("recipe.yaml", json!({"recipe": [{"choose": keys}, {"plan": {}}]}).to_string());
            folder.run(&format!("tune apply {file} --recipe recipe.yaml --target {target} -o out.c"));
            folder.read(if *target == "cuda" { "out.cu" } else { "out.c" })
        };
        let first_guess = code(json!({}));
        for parameter in items(&offer["parameters"]) {
            let key = parameter["key"].as_str().unwrap();
            if items(&parameter["values"]).skip(1).all(|value| code(json!({key: value})) == first_guess) {
                idle.push(format!("{target} {scheme} {key}"));
            }
        }
    }
    assert_eq!(idle, [""; 0]);
}

fn table(keys: &[&Key]) -> String {
    let row = |key: &&Key| {
        let guess = key.fixed_first_guess().map_or("computed".to_owned(), |value| value.to_string().replace('"', ""));
        format!("| `{}` | {guess} | {} |\n", key.name, key.meaning)
    };
    format!("| Key | First guess | Meaning |\n|---|---|---|\n{}", keys.iter().map(row).collect::<String>())
}

#[test]
fn the_manual_has_each_scheme_as_it_is_declared() {
    const HEADING: &str = "## Schemes for ";
    let page = std::fs::read_to_string(repository("docs/schemes.md")).unwrap();
    let mut text = page.split(HEADING).next().unwrap().to_owned();
    for (_, words, target) in TARGETS {
        text += &format!("{HEADING}{words}\n\nThese keys divide a nest, and deal with the loops around its parts.\n\n");
        text += &table(&common_keys(target));
        for scheme in schemes_for(target) {
            text += &format!("\n### `{}` on {words}\n\n{}\n\n{}", scheme.name, scheme.summary, table(scheme.keys));
        }
        text += "\n";
    }
    assert_stored("docs/schemes.md", &format!("{}\n", text.trim_end()));
}

const PRODUCT_AND_SCALE: &str = "void f(int n, double c[n][n], const double a[n][n], const double w[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] -= a[i][k] * a[k][j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[i][j] *= w[j];
}
";

#[test]
fn each_nest_has_its_own_scheme_and_parameters() {
    let folder = Folder::with(&[("f.c", PRODUCT_AND_SCALE)]);
    let shown = folder.run("tune inspect f.c --target cpu");
    let first =
        ["nest S0, line 4: a subtracted contraction of a over k", "gets product {inner: 0, rows: 6", "or sweep {"];
    assert_has(&shown, &[&first[..], &["nest S1, line 6", "not product: it has no sum"]].concat());
    let space = folder.run("tune space f.c --target cpu");
    assert_has(
        &space,
        &["S0_SCHEME: [product, sweep]", "S0_TILE_SUM: [", "S1_ROWS: [", "# The rows of the register tile."],
    );
    assert!(!space.contains("S1_TILE_SUM") && !space.contains("DIAMOND"), "{space}");

    // The printed space is the one that is searched, and `plan: {}` is its first point.
    folder.write("space.yaml", format!("sizes: {{n: 30}}\n{space}"));
    folder.check("f.c --space space.yaml --target cpu --trials 1");
    folder.write("plan.yaml", "recipe: [plan: {}]");
    folder.run("tune apply f.c --recipe plan.yaml --target cpu -o guess.c");
    assert!(folder.read("guess.c") == folder.read("checked/best.c"));
}

#[test]
fn a_choice_is_for_one_nest_and_goes_over_the_plan() {
    let folder = Folder::with(&[("f.c", PRODUCT_AND_SCALE)]);
    let space = "sizes: {n: 30}\nrecipe: [choose: {nest: S1, rows: 3}, plan: {rows: 5, pack: false}]";
    folder.write("space.yaml", space);
    folder.check("f.c --space space.yaml --target cpu");
    let recipe = folder.read("checked/best.recipe.yaml");
    assert_has(&recipe, &["unroll_and_jam: {i: 5}\n    in: [S0]", "unroll_and_jam: {i: 3}\n    in: [S1]"]);

    let mistakes = [
        ("choose: {nest: S7}", "unknown nest `S7`"),
        ("choose: {rows: 2}", "`choose` needs a `nest`"),
        ("plan: {nest: S0}", "`nest` is a key of `choose`"),
        ("plan: {scheme: prodcut}", "did you mean `product`?"),
        ("plan: {row: 2}", "did you mean `rows`?"),
        ("plan: {rows: true}", "expected a whole number"),
    ];
    for (step, message) in mistakes {
        folder.write("bad.yaml", format!("recipe:\n  - {step}\n"));
        folder.fails("tune apply f.c --recipe bad.yaml --target cpu -o out.c", 2, &["bad.yaml:2: ", message]);
    }
}

#[test]
fn a_list_of_tile_sizes_is_used_where_a_scheme_would_make_tiles_of_its_own() {
    let folder = Folder::with(&[("space.yaml", "sizes: {passes: 3, n: 40}\ntile: [[7], [24]]")]);
    folder.check("kernels/heat.c --space space.yaml --target cpu");
    assert_has(&folder.read("checked/best.recipe.yaml"), &["tile: {i: 7, j: 24}"]);
}

#[test]
fn a_row_in_each_step_of_a_solver_gets_no_threads() {
    let solve = "void solve(int n, const double l[n][n], double *x) {\n  for (int i = 0; i < n; i++) {\n    \
                 for (int j = 0; j < i; j++) x[i] -= l[i][j] * x[j];\n    x[i] /= l[i][i];\n  }\n}\n";
    let repeat = "void repeat(int steps, int n, double *x, double *sum) {\n  for (int t = 0; t < steps; t++) {\n    \
                  for (int j = 0; j < n; j++) sum[t] += x[j];\n    x[0] = sum[t];\n  }\n}\n";
    for (source, has_threads) in [(solve, false), (repeat, true)] {
        let folder = Folder::with(&[("f.c", source), ("plan.yaml", "recipe: [plan: {}]")]);
        folder.run("tune apply f.c --recipe plan.yaml --target cpu -o out.c");
        assert_eq!(folder.read("out.c").contains("#pragma omp parallel"), has_threads, "{source}");
    }
}

#[test]
fn a_trial_in_the_released_automatic_space_is_exported_with_its_own_values() {
    let shift = SCALE.replace("scale", "shift").replace("*=", "+=");
    let folder = Folder::with(&[("two.c", &format!("{SCALE}{shift}"))]);
    folder.run(&format!("cp -r '{}' run", repository("tests/stored/format-2-automatic").display()));
    let directory = folder.path("").display().to_string();
    folder.write("run/run.json", folder.read("run/run.json").replace("/project", &directory));
    let recipes = [1, 2, 3].map(|trial| folder.run(&format!("tune export run --trial {trial} --format recipe")));
    assert_eq!(recipes[0].matches("unroll_and_jam: {i: 4}").count(), 2, "{}", recipes[0]);
    assert_eq!(recipes[1].matches("unroll_and_jam: {i: 6}").count(), 2, "{}", recipes[1]);
    assert_eq!(recipes[2].matches("- schedule:").count(), 2, "{}", recipes[2]);
}
