//! Clang reads what the user's compiler has preprocessed, once, and where it cannot no loop goes wrong.

use crate::support::{Folder, SCALE, assert_same, succeed, text};

const MAIN: &str = "#include \"tests/observe.h\"\nint main(void) { f(50, DOUBLES(50)); return 0; }\n";

/// Asserts that the export of `f` computes what it does, and returns how often it ran tuned code.
fn tuned_calls(source: &str, flags: &str) -> usize {
    let folder = Folder::with(&[("f.c", &format!("{source}{MAIN}")), ("recipe.yaml", "recipe: [plan: {}]")]);
    folder.run(&format!("tune apply f.c --recipe recipe.yaml --cflags='{flags}' -o out.c"));
    // Generated code is C99.
    let (got, [tuned, _]) = folder.observe("out.c", &flags.replace("-std=gnu89", "-std=gnu99 -Drestrict=other"));
    assert_same(&folder.observe("f.c", flags).0, &got, source);
    tuned
}

#[test]
fn old_and_new_dialects_are_read() {
    let old = "#define N 3\nstruct { int restrict, k; } s = {1, 2};\n\
        f(n, a) int n; double *a; { int i, k = s.k; for (i = 0; i < n; i++) a[i] += k + N; }\n";
    assert_eq!(tuned_calls(old, "-std=gnu89"), 1);
    let new = "void f(int n, double *a) {\n  for (int i = 0; i < n; i++) { [[maybe_unused]] int k = 0b11; a[i] += 1'000 * k; }\n}\n";
    assert_eq!(tuned_calls(new, "-std=gnu2x"), 1);
}

#[test]
fn plain_char_is_as_the_users_flags_have_it() {
    let source = "void f(int n, double *a) { for (int i = 0; i < n; i++) { char c = i * 9; a[i] = c; } }\n";
    assert_eq!([tuned_calls(source, "-funsigned-char"), tuned_calls(source, "-fsigned-char")], [1, 1]);
}

#[test]
fn what_only_gcc_reads_costs_only_the_loops_that_use_it() {
    let source = "_Decimal64 money = 3;\nvoid f(int n, double *a) {\n  double sum = 0;\n  \
        double peek(void) { return sum; }\n  for (int i = 0; i < n; i++) { a[i] += 1; a[i] += (int)money; }\n  \
        for (int i = 0; i < n; i++) { double t = (int)money; a[i] *= t; }\n  \
        for (int i = 0; i < n; i++) sum += a[i];\n  a[0] = peek();\n}\n";
    assert_eq!(tuned_calls(source, "-O1"), 1);
    let report = Folder::with(&[("f.c", source)]).run("tune inspect f.c --json");
    assert!(report.contains("f.c:5: ") && report.contains("clang cannot read"), "{report}");
}

#[test]
fn a_reading_can_be_carried_to_a_machine_without_libclang() {
    let source = format!("#include <real.h>\n{}", SCALE.replace("double", "real"));
    let folder = Folder::with(&[("scale.c", &source), ("system/real.h", "typedef double real;\n")]);
    let tune = |arguments: &str, has_libclang: bool| {
        let mut command = folder.command(&format!("tune {arguments} --cflags='-isystem system'"));
        command.env("LOOPSMITH_READINGS", folder.path("readings"));
        if !has_libclang {
            command.env("LIBCLANG_PATH", folder.path("tmp"));
        }
        command
    };
    let assert_refused = || {
        let output = tune("inspect scale.c", false).output().unwrap();
        let said = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains("libclang is needed") && said.contains(".json"),
            "{said}"
        );
    };
    assert_refused();
    succeed(&mut tune("inspect scale.c", true));
    assert_eq!(folder.names_in("readings").len(), 1);

    folder.write("system/real.h", "int other(void);\ntypedef double  real;\n");
    succeed(&mut tune("scale.c --size n=20 --target cpu --check-only --trials 1 --out run", false));
    assert_eq!(folder.outcomes("run"), ["correct"]);

    folder.write("system/real.h", "typedef float real;\n");
    assert_refused();
    succeed(&mut tune("apply scale.c --random 1 --target cpu -o out.c", true));
    assert!(folder.read("out.c").contains("__typeof__(a[0][0]), float)"));
}
