//! CHiLL scripts. `file_tests.rs` runs those that stand in the comments of `scripts/`.

use crate::support::{Folder, Running, assert_same};
use std::io::Write;
use std::process::Stdio;

const PRODUCT: &str = "source('tests/scripts/product.c'); procedure('kernel'); loop(0)\n";

#[test]
fn sizes_that_are_not_as_known_get_the_original_loops() {
    let folder = Folder::with(&[("known.py", &format!("{PRODUCT}known(['n > 2', '2*n <= 40']); peel(1, 3, 2)"))]);
    folder.run("tune script known.py");
    let ((wanted, _), (got, calls)) =
        (folder.observe("tests/scripts/product.c", ""), folder.observe("product.tuned.c", ""));
    assert_same(&wanted, &got, "known");
    assert_eq!(calls, [2, 3]);
}

#[test]
fn generated_rows_have_room_for_subscripts_below_zero() {
    let source = "void f(int n, int w, double (*a)[w]) {\n  for (int i = 0; i < n; i++)\n    for (int j = -2; j < n; j++) a[i][j] += j;\n}\n";
    let folder = Folder::with(&[("f.c", source), ("s.py", "permute([2, 1])")]);
    assert_eq!(folder.check("f.c --space s.py --size n=9"), 1);
}

#[test]
fn each_selection_is_a_region_and_the_recipe_gives_the_same_code() {
    let source = "void f(int n, double *a, double *b) {\n  for (int i = 0; i < n; i++) a[i] = i;\n  for (int i = 0; i < n; i++) b[i] += 1;\n  for (int i = 0; i < n; i++) b[i] *= a[i];\n}\n#include \"../observe.h\"\nint main(void) { FOR_SIZES(n) f(n, DOUBLES(n), DOUBLES(n)); }\n";
    let script = "\u{feff}source('f.c')\r\nprocedure('f')\r\ndestination('out.c')\r\nloop(1, 2)\r\noriginal()\r\nprint_code()\r\nloop(0)\r\nunroll(0, 1, 2)\r\n";
    let folder = Folder::with(&[("sub/f.c", source), ("sub/two.py", script)]);
    assert!(
        folder
            .run("tune script sub/two.py --recipe r.yaml --cflags '-iquote tests/steps'")
            .contains("  s0(t2);\n  s1(t2);")
    );
    let ((wanted, _), (got, calls)) = (folder.observe("sub/f.c", ""), folder.observe("out.c", ""));
    assert_same(&wanted, &got, "two regions");
    assert_eq!(calls, [10, 0]);
    folder.run("tune apply sub/f.c --recipe r.yaml --cflags '-iquote tests/steps' -o again.c");
    assert_eq!(folder.read("again.c"), folder.read("out.c"));
}

#[test]
fn an_error_names_the_line_of_the_script() {
    let cases = [
        ("a.py", "def f():\n    tile(7, 1, 4)\n\nf()", "a.py:3: tile: there is no statement 7"),
        ("a.py", "\n1 / 0", "a.py:3: ZeroDivisionError"),
        ("a.py", "print 'two'", "a.py:2: SyntaxError"),
        ("a.py", "tile(0, 'two', 4)", "a.py:2: tile: the argument `l` cannot be \"two\""),
        ("a.py", "loop(0)", "a.py:2: loop: a loop cannot be selected twice"),
        ("a.py", "shift([0], 1, 1)\nprint_code()", "a.py:2: "),
        ("a.py", "source('kernels/gemm.c')", "a.py:2: source: this must come before the first `loop`"),
        ("a.py", "procedure('main')", "a.py:2: procedure: this must come before"),
        ("a.py", "settings(exact=True)", "a.py:2: settings: this must come before"),
        ("a.py", "parameter('T', [])", "a.py:2: parameter: `T` has no choices"),
        ("a.py", "isl('{ [i] : i * i > 0 }')", "a.py:2: isl: "),
        ("a.py", "dependences(domain(), writes(), writes(), schedule())", "a.py:2: dependences: "),
        ("a.py", "find_cur_level(0, 'q')", "a.py:2: find_cur_level: unknown index `q`"),
        ("a.py", "find_stencil_shape(2)", "a.py:2: find_stencil_shape: there is no statement 2"),
        ("a.lua", "\ntile(0, 9, 4)", "a.lua:3: tile: there is no level 9"),
        ("a.lua", "local x = {} + 1", "a.lua:2: attempt to perform arithmetic"),
        ("a.lua", "\nif then", "a.lua:3: "),
    ];
    for (name, text, message) in cases {
        let folder = Folder::with(&[(name, &format!("{PRODUCT}{text}\n"))]);
        folder.fails(&format!("tune script {name} -o out.c"), 2, &[message]);
        assert!(!folder.path("out.c").exists());
    }
}

#[test]
fn the_prompt_goes_on_after_a_refusal() {
    let folder = Folder::with(&[]);
    let mut command = folder.command("tune script -o out.c");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.take().unwrap(), "{PRODUCT}tile(0, 9, 2)\npeel(1, 3)\nnum_statements() * 111\nexit()\n")
        .unwrap();
    let (status, printed, said) = Running::of(child).finish();
    assert!(status == Some(0) && printed.contains("333") && said.contains("there is no level 9"), "{printed}{said}");
    assert_same(&folder.observe("tests/scripts/product.c", "").0, &folder.observe("out.c", "").0, "the prompt");
}

#[test]
fn a_script_is_a_space_whose_winner_is_a_script_again() {
    let choices = "T = parameter('T', [4, 8])\nif parameter('BAD', [False, True]): shift([0], 1, 1)\nreverse([0, 1], 2); tile(1, 2, T); omp_for(1, 1)\ndata(sizes={'n': 20})";
    let folder = Folder::with(&[("space.py", &format!("{PRODUCT}{choices}"))]);
    assert_eq!(folder.check("tests/scripts/product.c --space space.py"), 2);
    assert_eq!(folder.summary("checked")["outcomes"]["illegal"], 2);
    folder.run("tune export checked --format chill -o winner.py");
    assert!(
        ["reverse([0, 1], 2)", "omp_for(0, 1)"].iter().all(|it| folder.read("winner.py").contains(it)),
        "{}",
        folder.read("winner.py")
    );
    folder.run("tune script winner.py -o out.c");
    assert_eq!(folder.read("out.c"), folder.read("checked/best.c"));
}

#[test]
fn a_winner_of_the_automatic_space_is_a_script_for_the_same_code() {
    for (target, name) in [("cpu", "c"), ("cuda", "cu")] {
        let folder = Folder::with(&[]);
        folder.check(&format!("kernels/gemm.c --space kernels/gemm.yaml --target {target} --trials 1 --size m=40 --size n=40 --size p=40 -DUNUSED='\"a b\"'"));
        folder.run("tune export checked --format chill -o winner.py");
        folder.run("tune script winner.py -o out.c");
        assert_eq!(folder.read(&format!("out.{name}")), folder.read(&format!("checked/best.{name}")));
    }
}

#[test]
fn sets_and_maps_have_their_algebra() {
    let script = "a, b, f = isl('{ A[i] : 0 <= i < 9 }'), isl('{ A[i] : 5 <= i < 20 }'), isl('{ A[i] -> A[i + 2] }')
assert a | b == isl('{ A[i] : 0 <= i < 20 }') and a & b == isl('{ A[i] : 5 <= i < 9 }') and (a - b).lexmax() == isl('{ A[4] }')
assert a.apply(f).lexmin() == isl('{ A[2] }') and f.apply(f.reverse()).deltas() == isl('{ A[0] }')
assert f.intersect_domain(a).range() == a.apply(f) and f.intersect_range(b).domain().lexmin() == isl('{ A[3] }')
assert a.gist(b) == isl('{ A[i] : i < 9 }') and f.wrap().unwrap() == f and a & b < a and not a <= b and (a - a).is_empty()
assert isl('{ [0]; [4] }').polyhedral_hull() == isl('{ [i] : 0 <= i <= 4 }') and str(a.coalesce()) == '{ A[i] : 0 <= i <= 8 }'
assert isl('{ [0, 0]; [2, 2] }').affine_hull() == isl('{ [i, i] }') and (a | b).simple_hull().is_equal(a.union(b))
assert a.identity().apply_range(f).apply_domain(f) == a.apply(f).identity() and a.intersect(b).is_strict_subset(a)
assert a.subtract(b).is_subset(a)
for name in ('reverse', 'domain', 'range', 'deltas', 'wrap'):
    try:
        raise SystemExit(f'{name} of a set gives {getattr(a, name)()}')
    except ChillError:
        pass
try:
    a | f
except ChillError as error:
    print(error)";
    let lua = "print((isl('{ A[i] : 0 <= i < 9 }'):lexmax() | isl('{ B[1] }')) == isl('{ A[8]; B[1] }'))";
    let folder = Folder::with(&[("sets.py", script), ("sets.lua", lua)]);
    assert!(folder.run("tune script sets.py").contains("takes a set and a set, or a map and a map"));
    assert_eq!(folder.run("tune script sets.lua"), "true\n");
}

#[test]
fn settings_leave_alone_the_options_that_they_do_not_name() {
    let folder = Folder::with(&[("a.py", &format!("settings(exact=True)\n{PRODUCT}step('plan', {{}})\n"))]);
    folder.run("tune script a.py --target cuda --sizes '{kernel[i]->block[3,7]}' -o out.c");
    assert!(folder.read("out.cu").contains("__launch_bounds__(21,"));
}
