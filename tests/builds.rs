//! The export is right under any other `-D` and any other flag, and falls back only for those that bear on it.

use crate::support::Folder;

const MAIN: &str = "#include <stdio.h>\nint main(void) {\n  static double a[64];\n  \
    for (int i = 0; i < 64; i++) a[i] = 3.1 * i - 20;\n  double sum = f(64, a);\n  \
    for (int i = 0; i < 64; i++) sum += a[i] * (i + 1);\n  printf(\"%.12g\\n\", sum);\n}\n";

/// Exports the function `f` of the first of `files`, as read with the flags `tuned`. Asserts that the program prints what
/// the original does under each of `builds`, and whether it then runs tuned code.
#[track_caller]
fn check(files: &[(&str, &str)], tuned: &str, builds: &[(&str, bool)]) {
    let folder = Folder::with(&[&files[1..], &[("plan.yaml", "recipe: [unroll: {i: 2}]")]].concat());
    folder.write("f.c", format!("{}\n{MAIN}", files[0].1));
    folder.run(&format!("tune apply f.c --function f --recipe plan.yaml --target cpu {tuned} -o out.c"));
    for (flags, is_tuned) in builds {
        let output = |file: &str| {
            let trace = "'-DLOOPSMITH_TRACE(tuned)=(void)(tuned && __builtin_puts(\"tuned\"))'";
            folder.run(&format!("cc -w -fopenmp {trace} {flags} {file} -o program -lm"));
            folder.run("./program")
        };
        let (wanted, got) = (output("f.c"), output("out.c"));
        assert_eq!((got.replace("tuned\n", ""), got.contains("tuned")), (wanted, *is_tuned), "{flags}");
    }
}

#[test]
fn code_that_another_build_turns_on_may_read_what_the_loops_leave() {
    let source = "#include <assert.h>\n#include <stdio.h>\n#ifdef LOGS\n#define LOG(...) printf(__VA_ARGS__)\n#else\n\
        #define LOG(...)\n#endif\n#ifndef HOOK\n#define HOOK\n#endif\n\
        double f(int n, double *a) {\n  double sum = 0;\n  for (int i = 0; i < n; i++) sum += a[i], a[i] += 1;\n\
        #ifdef VERBOSE\n  printf(\"%g\\n\", sum);\n#endif\n#ifdef TIMING\n  puts(\"done\");\n#endif\n  \
        assert(sum > 1);\n  LOG(\"%g\\n\", sum);\n  HOOK;\n  return 0;\n}";
    let builds = [
        ("-DNDEBUG", true),
        ("-DNDEBUG -DTIMING -DUNRELATED", true),
        ("-DNDEBUG -DVERBOSE", false),
        ("-DNDEBUG -DLOGS", false),
        ("-DNDEBUG '-DHOOK=a[0] = sum'", false),
        ("", false),
    ];
    check(&[("f.c", source)], "-DNDEBUG", &builds);
    check(&[("f.c", source)], "", &[("-DNDEBUG", true)]);
}

#[test]
fn a_header_may_make_another_function_of_the_one_that_is_inlined() {
    let source = "#ifndef KIND\n#define KIND \"one.h\"\n#endif\n#include KIND\n#ifdef SMALL\n#define N 9\n#else\n#define N 60\n#endif\n\
        double f(int n, double *a) {\n  for (int i = 0; i < N; i++) a[i] = act(a[i]);\n  return n;\n}";
    let header = "#ifndef ONE_H\n#define ONE_H\n#ifdef STEEP\n#define SLOPE 3\n#endif\n#ifndef SLOPE\n#define SLOPE 2\n#endif\n\
        #ifdef DUMPS\nvoid dump(void) {}\n#endif\nstatic double act(double x) {\n#if defined(LEAKY) || __GNUC__ < 3\n  \
        if (x < 0) return x / 4;\n#endif\n  return SLOPE * x;\n}\n#undef SLOPE\n#endif\n";
    let files = [("f.c", source), ("one.h", header), ("other.h", "static double act(double x) { return -x; }\n")];
    let builds = [
        ("-DSMALL -DDUMPS", true),
        ("-DLEAKY", false),
        ("-DSTEEP", false),
        ("-DSLOPE=5", false),
        ("'-DKIND=\"other.h\"'", false),
    ];
    check(&files, "", &builds);
}

#[test]
fn types_inside_locals_and_names_that_become_macros_are_noticed() {
    let source = "#include <math.h>\n#ifdef PRECISE\ntypedef double real;\n#else\ntypedef float real;\n#endif\n\
        #ifndef PARTS\n#define PARTS 2\n#endif\n#ifndef WEIGHT_LOW\n#define WEIGHT_LOW 0.5\n#endif\n#define WEIGHT(kind) WEIGHT_##kind\n\
        typedef struct { real parts[PARTS]; } pair;\nstatic double later(double);\n\
        double f(int n, double *a) {\n  for (int i = 0; i < n; i++) {\n    pair p = {{a[i] / 3}};\n    \
        a[i] = floor(a[i]) + p.parts[0] * WEIGHT(LOW) + later(p.parts[1]);\n  }\n  return 0;\n}\n\
        #ifdef WIDE\n#define SHIFT 7.5\n#else\n#define SHIFT 1.5\n#endif\nstatic double later(double x) { return x + SHIFT; }";
    let builds = [
        ("", true),
        ("-DPRECISE", false),
        ("-DPARTS=3", false),
        ("-Dfloor=ceil", false),
        ("-DWEIGHT_LOW=2", false),
        ("-DWIDE", false),
    ];
    check(&[("f.c", source)], "", &builds);
}

#[test]
fn flags_that_change_types_literals_or_overflow_are_noticed() {
    let source = |body: &str| {
        format!(
            "enum side {{ LEFT, RIGHT }};\ndouble f(int n, double *a) {{\n  for (int i = 0; i < n; i++) {{ {body} }}\n  return 0;\n}}"
        )
    };
    let (chars, enums) = (source("char c = 5 * i; a[i] += c;"), source("enum side s = 9 * i; a[i] += s;"));
    check(&[("f.c", &chars)], "", &[("-funsigned-char", false), ("-fshort-enums", true)]);
    check(&[("f.c", &chars)], "--cflags=-funsigned-char", &[("-funsigned-char", true), ("-fsigned-char", false)]);
    check(&[("f.c", &enums)], "", &[("-funsigned-char", true), ("-fshort-enums", false)]);
    check(&[("f.c", &enums)], "--cflags=-fshort-enums", &[("-fshort-enums", true), ("", false)]);
    check(&[("f.c", &source("a[i] = (float)a[i] * 0.1;"))], "", &[("-fsingle-precision-constant", false)]);
    let wraps = source("if (4000000 * (i + n) + 1700000000 < 0) a[i] = 0; else a[i] += 1;");
    check(&[("f.c", &wraps)], "", &[("-fwrapv", false)]);
}

#[test]
fn a_loop_that_runs_only_for_small_sizes_is_not_taken_to_overflow() {
    let source = "double f(int n, double *a) {\n  const int k = n - 61;\n  \
        if (k > 3) a[0] = 0;\n  else for (int i = 0; i <= n - 2; i++) a[i] += 1;\n  return 0;\n}";
    let report = Folder::with(&[("f.c", source)]).run("tune inspect f.c");
    assert!(report.contains("a[0] <-") && report.contains("for i  (parallel)"), "{report}");
}

#[test]
fn a_weak_function_is_not_inlined_and_a_cleanup_handler_sees_its_variable() {
    let source = "#include <stdio.h>\nstatic void show(double *x) { printf(\"%g\\n\", *x); }\n\
        __attribute__((weak)) double hook(double x) { return x; }\n\
        double f(int n, double *a) {\n  double sum __attribute__((cleanup(show))) = 0;\n  \
        for (int i = 0; i < n; i++) sum += a[i], a[i] += 1;\n  for (int i = 0; i < n; i++) a[i] = hook(a[i]);\n  \
        for (int i = 0; i < 3; i++) {\n    __attribute__((cleanup(show))) double own = a[i];\n    a[i] = 2 * own;\n  }\n  return 0;\n}";
    check(&[("f.c", source), ("strong.c", "double hook(double x) { return -x; }\n")], "", &[("strong.c", true)]);
}
