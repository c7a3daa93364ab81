//! Random nests with OpenMP and `#ifdef`s, whose exports are built with random flags, against the original.
//!
//! Each iteration of a shared-out loop writes only its own row, so no program races. Some depend on the threads, which
//! a static schedule and three threads make repeatable.

use super::{Dice, seeds};
use crate::support::{Folder, assert_same, observations};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const MACROS: [&str; 4] = ["ONE", "TWO", "THREE", "FOUR"];
const FLAGS: [&str; 7] =
    ["-fno-openmp", "-funsigned-char", "-fshort-enums", "-fwrapv", "-DM=11", "-DM=2", "-Dfabs=cos"];

impl Dice {
    /// At times `text` under an `#ifdef`, with `otherwise` for its other branch.
    fn conditional(&mut self, percent: u32, text: &str, otherwise: &str) -> String {
        if !self.chance(percent) {
            return otherwise.to_owned();
        }
        let (test, name) = (self.pick(&["#ifdef", "#ifndef", "#if defined"]), self.pick(&MACROS));
        format!("\n{test} {name}\n{text}\n#else\n{otherwise}\n#endif\n")
    }

    fn operand(&mut self) -> String {
        let subscript = self.subscript(2);
        self.pick(&["a[i][j]", "x[@]", "x[@]", "fabs(x[@])", "helper(x[@])", "(char)(9 * (@))"])
            .replace('@', &subscript)
    }

    /// A nest under `#pragma omp CONSTRUCT`. It adds the variables that it needs to be private to `private`.
    fn shared_out(&mut self, construct: &str, private: &mut Vec<&str>) -> String {
        let (first, second) = (self.operand(), self.operand());
        let (clauses, body) = self.pick(&[
            ("", format!("a[i][j] += {first};")),
            ("private(t)", format!("t = {first}; a[i][j] = t * {second};")),
            ("private(t)", format!("if ({first} > 0) {{ t = {second}; a[i][j] = t * t; }}")),
            ("firstprivate(t)", format!("a[i][j] += t * {first};")),
            ("firstprivate(t)", format!("t += {first}; a[i][j] = t;")),
            ("lastprivate(t)", format!("t = {first}; a[i][j] -= t;")),
            ("reduction(+ : s)", format!("s += {first} * {second};")),
            ("reduction(+ : s)", format!("s += {first}; a[i][j] = s;")),
            ("reduction(max : s)", format!("const double v = {first}; if (v > s) s = v;")),
            ("", "\n#pragma omp atomic\ntally[j % 2] += i;".to_owned()),
            ("", format!("\n#pragma omp critical\ns += {first};")),
        ]);
        // The team, and not the loop, may make the scratch variable private.
        if construct == "for" && clauses.starts_with("private") && self.chance(50) {
            private.push("u");
            return self.nest_under("for", "", &body.replace("t =", "u =").replace("t *", "u *").replace("* t", "* u"));
        } else if construct.ends_with("simd") && !clauses.starts_with("private") {
            return self.nest_under(construct, "", &format!("a[i][j] *= {first};"));
        }
        self.nest_under(construct, clauses, &body)
    }

    fn nest_under(&mut self, construct: &str, clauses: &str, body: &str) -> String {
        let extra = self.conditional(25, "a[i][j] += 1;", "");
        let more = self.pick(&["schedule(static)", "schedule(static, 2)", "schedule(static) collapse(2)"]);
        let (start, private) =
            if construct.ends_with("simd") { ("int j", "") } else { self.pick(&[("int j", ""), ("j", "private(j)")]) };
        format!(
            "\n#pragma omp {construct} {clauses} {more} {private}\nfor (i = 0; i < n; i++)\n\
             for ({start} = 0; j < M; j++) {{ {body} {extra} }}\n"
        )
    }

    fn program(&mut self) -> String {
        let (mut private, shape) = (vec!["i"], self.pick(&["combined", "team", "called"]));
        let mut nests = String::new();
        for _ in 0..self.pick(&[1, 2]) {
            let construct = if shape == "combined" {
                self.pick(&["parallel for", "parallel for", "parallel for simd"])
            } else {
                "for"
            };
            nests += &self.shared_out(construct, &mut private);
            if shape != "combined" {
                nests += self.pick(&["", "", "#pragma omp barrier\n", "#pragma omp single\nx[0] += 0.5;\n"]);
            }
        }
        private.dedup();
        let repeated = self.pick(&["", "for (int step = 0; step < 2; step++)"]);
        let team = if shape == "team" {
            format!("\n#pragma omp parallel private({})\n", private.join(", "))
        } else {
            String::new()
        };
        let (storage, caller) = if shape == "called" { ("static", "#pragma omp parallel") } else { ("", "") };
        let once = if shape == "called" { "\n#pragma omp single\n" } else { "" };
        let (report, wide) = (format!("{once}OBSERVE(s + t);"), "typedef double real;");
        let (report, real) = (self.conditional(60, &report, ""), self.conditional(30, wide, "typedef float real;"));
        format!(
            "#include <math.h>\n#include \"tests/observe.h\"\n#ifndef M\n#define M 9\n#endif\n{real}\n\
             enum level {{ LOW }};\nstatic double helper(double x) {{\nstruct {{ real part; }} own = {{x}};\n{}\nreturn own.part;\n}}\n\
             void kernel(int n, double a[][M], double *x, double *tally) {{\n{storage} double s = 0.5, t = 2;\ndouble u;\nint i, j;\n\
             {team}{repeated} {{{nests}}}\n{report}\n}}\n\
             int main(void) {{\nenum {{ n = 14 }};\ndouble (*a)[M] = DOUBLES(n * M), *x = DOUBLES(n + 3), *tally = DOUBLES(2);\n{caller}\nkernel(n, a, x, tally);\n}}\n",
            self.conditional(40, "own.part += (enum level)300;", ""),
        )
    }

    fn flags(&mut self) -> String {
        let defines = MACROS.map(|name| if self.chance(20) { format!("-D{name} ") } else { String::new() });
        defines.concat() + self.pick(&FLAGS)
    }
}

/// How often the export of a program ran tuned code, and how often it fell back.
fn check_program(seed: u64) -> [usize; 2] {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
    let program = dice.program();
    println!("seed {seed}:\n{program}");
    let folder = Folder::with(&[("nest.c", &program)]);
    let apply = format!("tune apply nest.c --function kernel --random {seed} --target cpu -o out.c");
    let (status, _, said) = folder.start(&apply).finish();
    if status != Some(0) {
        assert!(status == Some(2) && (said.contains("thread") || said.contains("no effect")), "{said}");
        return [0, 0];
    }
    let mut paths = [0, 0];
    for flags in [String::new(), dice.flags(), dice.flags()] {
        let observe = |file: &str| {
            let trace = "'-DLOOPSMITH_TRACE(tuned)=__builtin_puts(tuned ? \"tuned\" : \"fallback\")'";
            folder.run(&format!("cc -w -fopenmp -march=native {trace} {flags} {file} -o program -lm"));
            observations(&folder.run("./program"))
        };
        let (got, [tuned, fallbacks]) = observe("out.c");
        assert_same(&observe("nest.c").0, &got, &format!("seed {seed} with `{flags}`"));
        assert!(!flags.is_empty() || fallbacks == 0, "seed {seed} falls back in the build that it was made for");
        paths = [paths[0] + usize::from(tuned > 0), paths[1] + usize::from(fallbacks > 0)];
    }
    paths
}

#[test]
fn exports_of_random_nests_with_openmp_and_ifdefs_are_right_in_random_builds() {
    let (paths, count) = (Vec::from_iter(seeds(0..12).map(check_program)), seeds(0..12).count());
    let [tuned, fallbacks] = [0, 1].map(|path| paths.iter().map(|it| it[path]).sum::<usize>());
    println!("of {count} programs in three builds each, {tuned} ran tuned code and {fallbacks} fell back");
    assert!(tuned > count && fallbacks > 0);
}
