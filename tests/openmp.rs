//! The user's own OpenMP keeps its meaning in an export, and its threads.

use crate::callers::paths;
use crate::support::{Folder, assert_same};
use serde_json::Value;

const WHOLE: &str = "tests/openmp/whole.c";

fn with_plan() -> Folder {
    Folder::with(&[("plan.yaml", "recipe: [plan: {}]")])
}

#[test]
fn ordinary_constructs_are_tuned_whole_and_keep_their_threads() {
    let folder = with_plan();
    let report: Value = serde_json::from_str(&folder.run(&format!("tune inspect {WHOLE} --json"))).unwrap();
    assert_eq!((report["regions"].as_array().unwrap().len(), &report["notes"]), (11, &Value::Array(Vec::new())));
    let wanted = folder.observe(WHOLE, "").0;
    for recipe in ["--random 1", "--recipe plan.yaml"] {
        folder.run(&format!("tune apply {WHOLE} {recipe} --target cpu -o out.c"));
        let (got, [_, fallbacks]) = folder.observe("out.c", "");
        assert_same(&wanted, &got, recipe);
        assert_eq!(fallbacks, 0, "{recipe}");
    }
    let export = folder.read("out.c");
    for loops in export.split("_loops(int loopsmith_threads").skip(1) {
        let function = loops.split("\n}\n").next().unwrap();
        assert!(function.contains("#pragma omp parallel") || function.contains("#pragma omp taskloop"), "{function}");
    }
    for compiler in ["gcc", "clang"] {
        folder.run(&format!("{compiler} -fsyntax-only -fopenmp -Wall -Wextra -Werror -iquote tests/steps out.c"));
    }
    let (got, [tuned, fallbacks]) = folder.observe("out.c", "-fno-openmp");
    assert_same(&folder.observe(WHOLE, "-fno-openmp").0, &got, "without OpenMP");
    assert!(tuned > fallbacks && fallbacks > 0, "{tuned} calls were tuned, and {fallbacks} were not");
}

#[test]
fn the_tuner_checks_work_that_a_team_shares_against_the_original_on_a_team() {
    for target in ["cpu", "cuda"] {
        let arguments =
            format!("{WHOLE} --function two_phases,with_helper,sweep,histogram --target {target} --trials 2");
        assert!(Folder::with(&[]).check(&arguments) > 0);
    }
}

#[test]
fn a_team_shares_the_loops_of_a_function_in_cpp() {
    let source = "#include <cstdio>\n#include <vector>\nvoid step(std::vector<double> &a, double &sum, long *hits) {\n\
        #pragma omp for\n  for (std::size_t i = 0; i < a.size(); i++) {\n    a[i] += i;\n#pragma omp atomic\n    hits[i % 4]++;\n\
        #pragma omp critical\n    sum += a[i];\n  }\n}\nint main() {\n  std::vector<double> a(9000, 1);\n  double sum = 0;\n  \
        long hits[4] = {};\n#pragma omp parallel\n  step(a, sum, hits);\n  std::printf(\"%g %g %ld\\n\", a[8999], sum, hits[3]);\n}\n";
    let folder = with_plan();
    folder.write("step.cpp", source);
    folder.run("tune apply step.cpp --recipe plan.yaml --target cpu -o out.cpp");
    let output = |file: &str| {
        let trace = "'-DLOOPSMITH_TRACE(tuned)=std::puts(tuned ? \"tuned\" : \"fallback\")'";
        folder.run(&format!("g++ -fopenmp -Wall -Wextra -Werror {trace} {file} -o program"));
        folder.run("./program")
    };
    assert_eq!(output("out.cpp"), "tuned\n".repeat(3) + &output("step.cpp"));
}

#[test]
fn loops_whose_result_depends_on_the_threads_are_left_to_them() {
    let (folder, file) = (with_plan(), "tests/openmp/thread_dependent.c");
    let report = folder.run(&format!("tune inspect {file} --json"));
    for cause in [
        ":7: what the private `count` holds",
        ":13: `sum` is used otherwise than its `reduction` says",
        ":26: each thread changes `visits`",
        "each thread changes `entries`",
        "`at` is `linear`, but the loop does not move it by 2",
        "each thread keeps a `kept` of its own",
    ] {
        assert!(report.contains(cause), "no `{cause}` in:\n{report}");
    }
    folder.run(&format!("tune apply {file} --recipe plan.yaml --target cpu -o out.c"));
    let (got, [tuned, _]) = folder.observe("out.c", "");
    assert_same(&folder.observe(file, "").0, &got, file);
    assert!(tuned > 0);
}

#[test]
fn threads_outside_the_region_can_rely_on_its_critical_and_atomic() {
    for exclusion in ["critical", "critical(tally)", "atomic"] {
        let source = format!(
            "#include <pthread.h>\nvoid f(int n, const int *a, long *total) {{\n#pragma omp parallel for\n  \
             for (int i = 0; i < n; i++) {{\n#pragma omp {exclusion}\n    *total += a[i];\n  }}\n}}\n\
             static int a[3] = {{1, 2, 3}}, stop;\nstatic long total, added;\nvoid *beside(void *none) {{\n  \
             for (; !__atomic_load_n(&stop, __ATOMIC_RELAXED); added++) {{\n#pragma omp {exclusion}\n    total += 1;\n  }}\n  \
             return none;\n}}\nint main(void) {{\n  pthread_t other;\n  pthread_create(&other, 0, beside, 0);\n  \
             for (int call = 0; call < 200; call++) f(3, a, &total);\n  \
             __atomic_store_n(&stop, 1, __ATOMIC_RELAXED), pthread_join(other, 0);\n  printf(\"%ld\\n\", total - added);\n}}\n"
        );
        assert_eq!(paths(&source, "-pthread", &["plan: {}"]), "T".repeat(200), "{exclusion}");
    }
}
