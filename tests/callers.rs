//! The export is right for callers and builds that `tune` was never told of.

use crate::support::Folder;

const HEADERS: &str = "#define _GNU_SOURCE\n#include <errno.h>\n#include <fenv.h>\n#include <math.h>\n#include <stdio.h>\n\
    #include <sys/wait.h>\n#include <unistd.h>\n";
const PLAN: &str = "plan: {}";

/// Asserts that `source` prints the same with `flags` before and after each recipe, under gcc and clang. Returns the
/// path that each entry to a region took in the last build: `T` for the tuned one, `F` for the fallback.
#[track_caller]
pub fn paths(source: &str, flags: &str, recipes: &[&str]) -> String {
    let (folder, mut taken) = (Folder::with(&[("f.c", &format!("{HEADERS}{source}"))]), String::new());
    let output = |compiler: &str, file: &str| {
        let trace = "'-DLOOPSMITH_TRACE(tuned)=(void)!write(1, tuned ? \"T\" : \"F\", 1)'";
        folder.run(&format!("{compiler} -O2 -w -fopenmp -march=native {trace} {flags} {file} -o program -lm"));
        folder.run("./program").chars().partition::<String, _>(|letter| matches!(letter, 'T' | 'F'))
    };
    for compiler in ["clang", "gcc"] {
        let wanted = output(compiler, "f.c").1;
        for recipe in recipes {
            folder.write("recipe.yaml", format!("recipe: [{recipe}]"));
            folder.run("tune apply f.c --function f --recipe recipe.yaml --target cpu -o out.c");
            let (paths, got) = output(compiler, "out.c");
            assert_eq!(got, wanted, "{compiler}, {recipe}");
            taken = paths;
        }
    }
    taken
}

#[test]
fn the_child_of_a_fork_runs_the_tuned_code_without_waiting_for_threads() {
    let source = "void f(int n, double *a) { for (int i = 0; i < n; i++) a[i] += i; }\n\
        static double a[50000];\nint main(void) {\n  f(50000, a);\n  \
        if (!fork()) { alarm(20); f(50000, a); return a[9] != 18; }\n  \
        int status;\n  wait(&status);\n  printf(\"%d\\n\", status);\n}\n";
    assert_eq!(paths(source, "", &["parallel: {loop: i}"]), "TT");
}

#[test]
fn a_caller_with_another_rounding_mode_or_with_traps_gets_its_own_loops() {
    let source = "void f(int n, const double *a, double *b) { for (int i = 0; i < n; i++) b[i] = a[i] ? rint(1 / a[i]) : 0; }\n\
        static double a[50001], b[50001];\nint main(void) {\n  a[50000] = 4;\n  \
        f(50001, a, b), printf(\"%g\\n\", b[50000]), fesetround(FE_UPWARD);\n  \
        f(50001, a, b), printf(\"%g\\n\", b[50000]), fesetround(FE_TONEAREST), feclearexcept(FE_ALL_EXCEPT);\n  \
        if (feenableexcept(FE_DIVBYZERO) < 0) fesetround(FE_DOWNWARD);\n  f(50001, a, b), printf(\"%g\\n\", b[50000]);\n}\n";
    assert_eq!(paths(source, "-frounding-math", &[PLAN]), "TFF");
}

#[test]
fn errno_is_set_by_a_failure_on_any_thread_and_by_no_lane_that_is_thrown_away() {
    let source = "void f(int n, double least, const double *a, double *b) {\n  \
        for (int i = 0; i < n; i++) b[i] = a[i] > least ? log(a[i]) + sqrt(a[i]) : 0;\n}\n\
        static double a[50003], b[50003];\nint main(void) {\n  for (int i = 0; i < 50003; i++) a[i] = 1 + i;\n  \
        for (int at = 0; at < 50003; at += 10000) {\n    \
        errno = EIO, f(50003, -9, a, b), printf(\"%d \", errno), a[at] = -1;\n    \
        errno = 0, f(50003, 0, a, b), printf(\"%d \", errno);\n    \
        errno = 0, f(50003, -9, a, b), printf(\"%d\\n\", errno), a[at] = 1;\n  }\n}\n";
    assert_eq!(paths(source, "", &[PLAN, "parallel: {loop: i}", "vectorize: {loop: i, width: 8}"]), "T".repeat(18));
}

#[test]
fn a_store_that_never_happens_does_not_touch_memory_that_cannot_be_written() {
    let source = "void f(int n, double most, double *a) {\n  for (int t = 0; t < n; t++)\n    \
        for (int i = 0; i < n; i++) if (a[i] > most) a[i] = most;\n}\n\
        static const double fixed[70] = {1, NAN, -0.0};\nstatic double loose[70] = {1, 9};\n\
        int main(void) {\n  double *volatile table = (double *)fixed;\n  f(70, 5, table), f(70, 5, loose);\n  \
        printf(\"%g %g\\n\", loose[0], loose[1]);\n}\n";
    let in_registers = "permute: [i, t], copy: {array: a, at: i, into: registers}";
    assert_eq!(paths(source, "", &[PLAN, in_registers, "copy: {array: a, at: t, into: buffer}"]), "TT");
}

#[test]
fn extremes_are_right_in_a_build_that_assumes_finite_numbers() {
    let source = "void f(int n, const float *a, float *found) {\n  float low = 1e9, high = -1e9, top = -1e9;\n  \
        for (int i = 0; i < n; i++) {\n    low = fminf(low, -a[i]), high = fmaxf(a[i], high);\n    if (a[i] > top) top = a[i];\n  }\n  \
        found[0] = low, found[1] = high, found[2] = top;\n}\nstatic float a[50003], found[3];\n\
        int main(void) {\n  for (int i = 0; i < 50003; i++) a[i] = -2 - (i + 5) * 7 % 999;\n  \
        f(3, a, found), printf(\"%g %g %g\\n\", found[0], found[1], found[2]);\n  \
        f(50003, a, found), printf(\"%g %g %g\\n\", found[0], found[1], found[2]);\n}\n";
    assert_eq!(paths(source, "-O3 -ffast-math", &[PLAN, "parallel: {loop: i}"]), "TT");
}

#[test]
fn no_macro_of_the_user_changes_the_functions_that_are_added() {
    const KEYWORDS: &str = "break char const continue defined do double else extern float for goto if inline int long return \
        short signed sizeof static struct typedef union unsigned void volatile while";
    let source = "double exp(double);\nvoid f(int n, const double a[n][n], double b[n][n], double *sums, const int *bin) {\n  \
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j][i] = exp(a[i][j]);\n  \
        for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) sums[j] += b[i][j];\n}\n";
    let folder = Folder::with(&[("f.c", source), ("plan.yaml", "recipe: [plan: {transpose: 2, bypass: true}]")]);
    folder.run("tune apply f.c --recipe plan.yaml --target cpu -o out.c");
    let export = folder.read("out.c");
    let (own, added) = export.split_at(export.find("#pragma GCC diagnostic push").unwrap());
    let is_free = |word: &&str| {
        word.starts_with(|it: char| it.is_ascii_alphabetic())
            && !["ls_", "loopsmith_"].iter().any(|prefix| word.to_lowercase().starts_with(prefix))
            && !KEYWORDS.split(' ').any(|keyword| keyword == *word)
    };
    let words = added.split(|it: char| !it.is_alphanumeric() && it != '_').filter(is_free);
    let macros: String = words.map(|word| format!("#define {word} )\n")).collect();
    folder.write("spoilt.c", format!("{own}{macros}{added}#ifndef num_threads\n#error it is not restored\n#endif\n"));
    for compiler in ["gcc", "clang"] {
        folder.run(&format!("{compiler} -fsyntax-only -fopenmp -march=native -Wall -Werror spoilt.c"));
    }
}
