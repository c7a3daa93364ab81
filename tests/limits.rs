//! Large input gets an answer or a refusal, and a run keeps to the limits that are put on its process.

use crate::support::{Folder, SCALE, text};

/// The exit status, standard output and standard error of `tune` in 6 GB of address space.
fn under_a_memory_cap(folder: &Folder, arguments: &str) -> (Option<i32>, String, String) {
    folder.start(&format!("prlimit --as=6000000000 '{}' {arguments}", env!("CARGO_BIN_EXE_tune"))).finish()
}

#[test]
fn nests_that_are_too_long_together_are_regions_of_their_own() {
    let nest = |name: &str| {
        format!("  for (int i = 0; i < n; i++) {{\n{}    {name}[i] = 1;\n  }}\n", "    t = i;\n".repeat(300))
    };
    let source = format!("void f(int n, double *a, double *b) {{\n  int t;\n{}{}}}\n", nest("a"), nest("b"));
    let report = Folder::with(&[("f.c", &source)]).run("tune inspect f.c");
    assert!(report.contains("R0: f at f.c:3") && report.contains("R1: f at f.c:306"), "{report}");
}

#[test]
fn a_matrix_that_is_too_large_for_the_memory_is_refused_at_its_sizes() {
    for sizes in ["2000000000 2000000000 1", "2000000000 1 1", "1 2000000000 1", "200000000 1 1"] {
        let matrix = format!("%%MatrixMarket matrix coordinate real general\n{sizes}\n1 1 1\n");
        let folder = Folder::with(&[("m.mtx", &matrix)]);
        let (status, _, said) = under_a_memory_cap(&folder, "kernels/sparse/spmv.c --matrix m.mtx --target cpu");
        assert!(status == Some(2) && said.contains("m.mtx:2: the arrays take"), "{sizes}: {said}");
    }
}

#[test]
fn a_run_records_the_threads_that_openmp_gives_it() {
    let main = "#include <omp.h>\n#include <stdio.h>\ndouble a[9][9], w[9];\nint main(void) {\n  scale(9, a, w);\n\
                #pragma omp parallel\n#pragma omp single\n  fprintf(stderr, \"a team of %d\", omp_get_num_threads());\n  return 1;\n}\n";
    let settings: [(&[_], _, _); 4] = [
        (&[("OMP_THREAD_LIMIT", "2")], "--threads 5", 2),
        (&[("OMP_THREAD_LIMIT", "1"), ("OMP_NUM_THREADS", "")], "", 1),
        (&[("OMP_NUM_THREADS", "37,2"), ("OMP_DYNAMIC", "true")], "", 37),
        (&[("OMP_MAX_ACTIVE_LEVELS", "0")], "", 1),
    ];
    for (variables, options, threads) in settings {
        let folder = Folder::with(&[("team.c", &format!("{SCALE}{main}"))]);
        let mut command =
            folder.command(&format!("tune team.c --target cpu --check-only --trials 1 --out run {options}"));
        let said = text(&command.envs(variables.iter().copied()).output().unwrap().stderr);
        assert!(said.contains(&format!("(a team of {threads})")), "{variables:?}: {said}");
        let device = folder.summary("run")["environments"][0]["device"].to_string();
        assert!(device.contains(&format!(", {threads} threads)")), "{variables:?}: {device}");
    }
}

fn marked_loop(body: &str) -> String {
    format!(
        "void f(int n, double *a, double *b) {{\n#pragma scop\nfor (int i = 0; i < n; i++) {{\n{body}\n}}\n#pragma endscop\n}}\n"
    )
}

fn repeated(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

#[test]
fn a_long_sum_is_read_up_to_its_limit_and_refused_at_its_line_past_it() {
    let sum = |terms: usize| marked_loop(&format!("a[i] = {};", repeated(terms, " + ", |at| format!("b[i + {at}]"))));
    let folder = Folder::with(&[("long.c", &sum(1900)), ("longer.c", &sum(5000))]);
    let (status, printed, said) = under_a_memory_cap(&folder, "inspect long.c");
    assert!(status == Some(0) && printed.contains("b[i + 1899]") && printed.contains("(parallel)"), "{said}");
    let (status, _, said) = under_a_memory_cap(&folder, "inspect longer.c");
    assert!(status == Some(2) && said.contains("longer.c:4: an expression here has a chain of over 2000"), "{said}");
}

#[test]
fn hundreds_of_statements_are_analysed_unless_all_touch_the_same_elements() {
    let apart = marked_loop(&repeated(450, "\n", |at| format!("a[450 * i + {at}] += b[i];")));
    let entangled = marked_loop(&repeated(450, "\n", |at| format!("a[i + {at}] += b[i];")));
    let folder = Folder::with(&[("apart.c", &apart), ("entangled.c", &entangled)]);
    let (status, printed, said) = under_a_memory_cap(&folder, "inspect apart.c");
    assert!(status == Some(0) && printed.contains("S449") && printed.contains("(parallel)"), "{said}");
    for command in ["inspect entangled.c", "entangled.c --size n=9 --target cpu"] {
        let (status, _, said) = under_a_memory_cap(&folder, command);
        assert!(status == Some(2) && said.contains("entangled.c:3: over 100000 pairs of accesses"), "{said}");
    }
}

#[test]
fn a_slow_analysis_shows_its_progress_and_is_stopped_at_its_deadline() {
    let slow = marked_loop(&repeated(170, "\n", |at| format!("if (i % {} != 1) a[i + {at}] += b[i];", at % 13 + 2)));
    let folder = Folder::with(&[("slow.c", &slow)]);
    let output = folder.command("tune inspect slow.c").env("LOOPSMITH_ANALYSIS_SECONDS", "0.5").output().unwrap();
    let said = text(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{said}");
    assert!(said.contains("slow.c:3: still ") && said.contains("tune: slow.c:3: "), "{said}");
    assert!(said.contains("was stopped after 0.5 s"), "{said}");
}

/// A lattice Boltzmann step with 19 directions, whose walls make each statement a union of many cases.
fn lattice() -> String {
    let all = (0..27i32).map(|at| [at / 9 - 1, at / 3 % 3 - 1, at % 3 - 1]);
    let directions: Vec<[i32; 3]> = all.filter(|step| step.contains(&0)).collect();
    let each = |separator: &str, item: &dyn Fn(usize) -> String| repeated(directions.len(), separator, item);
    let read = |at: usize| {
        let [z, y, x] = directions[at];
        format!("double v{at} = f[t % 2][z + {z}][y + {y}][x + {x}][{at}];")
    };
    let wall = |[a, b, c]: [&str; 3]| {
        format!("(({a} == 1 || {a} == E + 2) && {b} > 0 && {b} < E + 3 && {c} > 0 && {c} < E + 3)")
    };
    format!(
        "#define E 8\ndouble f[2][E + 4][E + 4][E + 4][19];\nvoid flow(int steps, int nz, int ny, int nx) {{\n\
         for (int t = 0; t < steps; t++) for (int z = 1; z < nz; z++) for (int y = 1; y < ny; y++) for (int x = 1; x < nx; x++) {{\n\
         {}\nif ({}) {{\n{}\n}} else {{\ndouble mean = ({}) / 19;\n{}\n}} }} }}\n",
        each("\n", &read),
        [["z", "x", "y"], ["y", "x", "z"], ["x", "y", "z"]].map(wall).join(" || "),
        each("\n", &|at| format!("f[(t + 1) % 2][z][y][x][{at}] = v{};", 18 - at)),
        each(" + ", &|at| format!("v{at}")),
        each("\n", &|at| format!("f[(t + 1) % 2][z][y][x][{at}] = 0.4 * v{at} + 0.6 * mean;")),
    )
}

#[test]
fn the_first_guess_for_a_lattice_with_walls_stays_within_the_limits_of_analysis() {
    let folder = Folder::with(&[("lattice.c", &lattice()), ("time.yaml", "recipe: [parallel: t]")]);
    assert_eq!(folder.check("lattice.c --size steps=2,nx=11,ny=11,nz=11 --target cpu --trials 1"), 1);
    folder.fails("tune apply lattice.c --recipe time.yaml -o out.c", 2, &["the loop `t` would run them at once"]);
}

#[test]
fn macros_that_name_components_are_fixed_so_that_they_cannot_be_equal() {
    let names = repeated(16, "", |at| format!("#ifndef C{at}\n#define C{at} {}\n#endif\n", 8 + at));
    let moves = repeated(8, " ", |at| format!("f[i][C{}] = f[i - 1][C{}];", 2 * at, 2 * at + 1));
    let source = format!(
        "{names}void shift(int n, double f[][24]) {{\n  for (int i = 1; i < n; i++) {{ {moves} }}\n}}\n\
         #include \"../observe.h\"\nint main(void) {{ shift(9, DOUBLES(9 * 24)); }}\n"
    );
    let folder = Folder::with(&[("shift.c", &source), ("recipe.yaml", "recipe: [parallel: i]")]);
    folder.run("tune apply shift.c --recipe recipe.yaml -I tests/steps -o out.c");
    for (flags, paths) in [("", [1, 0]), ("-DC1=8", [0, 1])] {
        assert_eq!(folder.observe("out.c", flags), (folder.observe("shift.c", flags).0, paths));
    }
}
