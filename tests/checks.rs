//! What the checker must reject, and what it must let pass.

use crate::support::Folder;

/// The outcomes of a kernel `f(n, x, y)` on `float`s with each of `faults` as the value of FAULT.
fn outcomes(body: &str, n: usize, x: &str, faults: &str, options: &str) -> Vec<String> {
    let source = format!("#include <math.h>\nvoid f(int n, const float *x, float *y) {{\n{body}\n}}\n");
    let space = format!(
        "sizes: {{n: {n}}}\nparameters: {{FAULT: {faults}}}\ninputs: {{x: {x}}}\nkernel:\n  name: f\n  arguments:\n  \
         - {{name: n, type: int, value: n}}\n  - {{name: x, type: float, length: n}}\n  \
         - {{name: y, type: float, length: n, access: write}}\n"
    );
    let folder = Folder::with(&[("f.c", &source), ("space.yaml", &space)]);
    folder.run(&format!("tune f.c --space space.yaml --strategy exhaustive --check-only --out run {options}"));
    folder.outcomes("run")
}

#[test]
fn a_few_huge_results_do_not_hide_the_wrong_sign_in_the_others() {
    let body = "for (int i = 0; i < n; i++) { float r = 1 / (x[i] * x[i]); y[i] = FAULT && r < 1000 ? -r : r; }";
    assert_eq!(outcomes(body, 1_000_000, "[-1, 1]", "[0, 1]", ""), ["correct", "wrong"]);
}

#[test]
fn the_small_end_of_a_decaying_result_is_held_to_its_own_last_digits() {
    let body = "for (int i = 0; i < n; i++) y[i] = 2 * x[i];\n\
                for (int i = n / 2; FAULT == 1 && i < n; i++) y[i] = 0;\n\
                if (FAULT == 2) y[n - 1] *= 1.0001f;\n\
                for (int i = 0; FAULT == 3 && i < n; i++) y[i] *= 1.000001f;";
    assert_eq!(outcomes(body, 100_000, "exp(-i / 3000)", "[0, 1, 2, 3]", ""), ["correct", "wrong", "wrong", "correct"]);
}

#[test]
fn a_tiny_result_among_large_neighbours_is_checked() {
    let body = "for (int i = 0; i < n; i++) y[i] = x[i] / 3 * (FAULT && i == 501 ? 1.001f : 1);";
    assert_eq!(outcomes(body, 1000, "(1 + random) * exp(-40 * (i % 2))", "[0, 1]", ""), ["correct", "wrong"]);
}

/// Tensor cores add 16 products at a time, and cut the sum off towards zero.
#[test]
fn a_long_sum_may_be_reordered_or_truncated_but_not_lose_a_term() {
    let body = "for (int i = 0; i < n; i++) {\n  float sum = 0;\n  \
                for (int k = 0; FAULT == 0 && k < 4096; k++) sum += x[k] * x[(i + k + 1) % n];\n  \
                for (int k = 4095; FAULT == 1 && k >= 0; k--) sum += x[k] * x[(i + k + 1) % n];\n  \
                for (int k = 0; FAULT >= 2 && k < 4096; k += 16) {\n    double exact = sum;\n    \
                for (int at = k + (FAULT == 3 && !k); at < k + 16; at++) exact += (double)x[at] * x[(i + at + 1) % n];\n    \
                sum = fabs((float)exact) > fabs(exact) ? nextafterf(exact, 0) : exact;\n  }\n  y[i] = sum;\n}";
    assert_eq!(outcomes(body, 4096, "[-1, 1]", "[0, 1, 2, 3]", ""), ["correct", "correct", "correct", "wrong"]);
}

#[test]
fn a_threshold_may_fall_on_either_side_of_a_value_that_is_rounded_otherwise() {
    let body =
        "for (int i = 0; i < n; i++) y[i] = floorf(FAULT ? x[i] * (1000 / 3.f) : x[i] * 1000 / 3) + (FAULT == 2);";
    assert_eq!(outcomes(body, 200_000, "[0, 1]", "[0, 1, 2]", ""), ["correct", "correct", "wrong"]);
}

#[test]
fn under_exact_a_zero_must_have_its_sign() {
    let body = "for (int i = 0; i < n; i++) y[i] = FAULT ? 0 : 0 * x[i];";
    assert_eq!(outcomes(body, 100, "[-1, 1]", "[0, 1]", "--exact"), ["correct", "wrong"]);
}

#[test]
fn vector_math_and_fused_operations_pass_where_they_cancel() {
    let source = "#include <math.h>\n\
                  void f(int n, const double *x, const float *w, double *y, float *z, double *grid) {\n  \
                  for (int i = 0; i < n; i++) {\n    y[i] = (1 - cos(x[i])) / 3;\n    \
                  z[i] = (expf(w[i]) - expf(-w[i])) / 3;\n    grid[i] = x[i] * (i * 0.1 - 5);\n  }\n}\n";
    let space = "sizes: {n: 50000}\ninputs: {x: [0.00001, 0.001], w: [0.00001, 0.001]}\nrecipe: [vectorize: i]";
    let folder = Folder::with(&[("f.c", source), ("space.yaml", space)]);
    assert_eq!(folder.check("f.c --space space.yaml --target cpu"), 1);
    assert!(folder.read("checked/best.c").contains("loopsmith_cos"));
}

#[test]
fn columns_that_are_all_rounding_error_pass_with_a_note() {
    let source = "#include <math.h>\nvoid orthogonalise(int n, double a[n][n]) {\n  for (int k = 0; k < n; k++) {\n    \
                  double norm = 0;\n    for (int i = 0; i < n; i++) norm += a[k][i] * a[k][i];\n    \
                  for (int i = 0; i < n; i++) a[k][i] /= sqrt(norm);\n    for (int j = k + 1; j < n; j++) {\n      \
                  double dot = 0;\n      for (int i = 0; i < n; i++) dot += a[k][i] * a[j][i];\n      \
                  for (int i = 0; i < n; i++) a[j][i] -= dot * a[k][i];\n    }\n  }\n}\n";
    let folder = Folder::with(&[("f.c", source), ("space.yaml", "sizes: {n: 120}\ninputs: {a: 1 + i * j % 120 / 7}")]);
    assert_eq!(folder.check("f.c --space space.yaml --target cpu --trials 2"), 2);
    assert!(folder.summary("checked")["notes"].to_string().contains("mostly rounding error"));
}

#[test]
fn an_original_that_crashes_on_moved_inputs_is_still_checked() {
    let body = "for (int i = 0; i < n; i++) {\n  if (x[i] != 0.5f) *(volatile int *)8 = 0;\n  y[i] = x[i] + FAULT;\n}";
    assert_eq!(outcomes(body, 100, "0.5", "[0, 1]", ""), ["correct", "wrong"]);
}

/// Tunes a file of `tests/originals`, finals included, and asserts that all passes. Returns the summary's notes.
fn notes_of(arguments: &str) -> String {
    let folder = Folder::with(&[]);
    folder.run(&format!("tune tests/originals/{arguments} --target cpu --threads 2 --trials 2 --out run"));
    assert_eq!(folder.outcomes("run"), ["correct"; 2], "{:?}", folder.trials("run"));
    let summary = folder.summary("run");
    assert!(summary["baseline_seconds"].as_f64() > Some(0.0) && !summary["notes"].to_string().contains("failed"));
    summary["notes"].to_string()
}

const TRANSLATED: &str = "untransformed translation";

#[test]
fn rows_are_not_padded_under_a_text_that_repeats_their_length() {
    assert!(!notes_of("rows_of_two_planes.c").contains(TRANSLATED));
}

#[test]
fn the_original_may_write_its_scratch_arrays() {
    assert!(!notes_of("scratch_arrays.c --size n=3000").contains(TRANSLATED));
}

#[test]
fn the_original_has_its_team_and_its_table_of_sizes() {
    assert!(!notes_of("team_with_sizes.c --size points=300 --size points[1]=200").contains(TRANSLATED));
}

#[test]
fn the_original_has_the_arrays_that_are_private_to_its_threads() {
    assert!(!notes_of("private_arrays.c --size n=300").contains(TRANSLATED));
}

#[test]
fn a_text_that_needs_more_than_pointers_is_replaced_by_its_translation() {
    let notes = notes_of("beyond_pointers.c --size n=300");
    assert!(notes.contains("beyond_pointers.c:4, 10, 17: ") && notes.contains(TRANSLATED), "{notes}");
}

#[test]
fn a_long_sum_that_cancels_may_be_reordered_where_a_translation_stands_for_the_original() {
    let source = "struct series { int n; const float *x; };\nvoid excess(struct series s, float *y) {\n#pragma scop\n  \
                  float sum = 0;\n  for (int i = 0; i < s.n; i++) sum += s.x[i];\n  y[0] = sum - 3000;\n#pragma endscop\n}\n";
    let space = "sizes: {s.n: 30000}\ninputs: {s_x: 0.1}\nrecipe: [vectorize: i]";
    let folder = Folder::with(&[("f.c", source), ("space.yaml", space)]);
    assert_eq!(folder.check("f.c --space space.yaml --target cpu"), 1);
    assert!(folder.summary("checked")["notes"].to_string().contains(TRANSLATED));
}

#[test]
fn a_translation_that_stands_for_the_original_has_its_threads() {
    let source = "struct grid { int n; double *u; };\ndouble relax(struct grid *g) {\n  double total = 0;\n\
        #pragma omp parallel for reduction(+: total)\n  for (int i = 0; i < g->n; i++) total += g->u[i] *= 0.5;\n  return total;\n}\n";
    let compiler = "#!/bin/sh\nfor word; do case $word in *.c) cat \"$word\" >>compiled;; esac; done\nexec cc \"$@\"\n";
    let space = "sizes: {g.n: 9000}\nrecipe: [unroll: {i: 2}]";
    let folder = Folder::with(&[("f.c", source), ("space.yaml", space), ("noting-cc", compiler)]);
    folder.run("chmod +x noting-cc");
    assert_eq!(folder.check("f.c --space space.yaml --target cpu --cc ./noting-cc"), 1);
    assert!(folder.summary("checked")["notes"].to_string().contains(TRANSLATED));
    assert!(folder.read("compiled").contains("#pragma omp parallel num_threads(loopsmith_threads_for("));
}
