// python: make_dense(0, 2, "c"); known("lb == 0"); tile(0, 2, 4, 2, counted); shift_to(0, 3, 0); compact(0, 2, "blocks", 0, "value"); omp_for(1, 1) => double, 1, 1, 4)
// python: make_dense(0, 2, "c"); tile(0, 2, 2, 1, counted); tile(0, 2, 3, 1, counted); compact(0, 2, "blocks", 0, "value") => double, 1, 3, 2)
// python: make_dense(0, 2, "c"); skew([0], 2, [-1, 1]); permute([2, 1]); compact(0, 1, "diagonals", 0, "value") => LOOPSMITH_DIA(LOOPSMITH_ROWS
// python: make_dense(0, 2, "c"); tile(0, 2, 4)
// python: coalesce(0, "e", [1, 2], "z"); unroll(1, 3, 2); print(cur_indices(1)) => ('r', 'p', 'e')
// python: coalesce(0, "e", [1, 2], "z"); omp_for(1, 3) => #pragma omp atomic
// cuda lua: s, peeled = coalesce_by_index(0, "e", {"r", "p"}, "z"), {}; tail = split_with_alignment_by_index(s, "e", 128); distribute_by_index({s, tail}, "r"); for _, it in ipairs({{128, "b"}, {64, "w"}, {32, "t"}}) do tile_by_index(s, {"e"}, {it[1]}, {l1_control=it[2]}, {}) end; second = setup_for_segreduce(s, "w", {"b", "w", "e"}, "z.r", 0, 1, 16, "k", peeled); cudaize(s, "first", {}, {block={"b"}, thread={"e", "w"}}); cudaize(second, "second", {}, {block={}, thread={"w", "b"}}); reduce_by_index(second, {"ty", "tx"}, "sum", {}, {"ty"}); assert(second == peeled[1] + 1); print(list_to_string(cur_indices(second))) => r, p, k, ty, , tx, t, e
// cuda python: s = coalesce_by_index(0, "e", ["r", "p"], "z"); tile_by_index(s, ["e"], [64], {"l1_control": "b"}, [], 0); scalar_expand_by_index(s, ["e"], "z.r", 1); scalar_expand_by_index(s, ["e"], "RHS", 1); cudaize(s, "coo", {}, [], ["e"], []); reduce_by_index(s, ["tx"], "sum") => (loopsmith_shared + 512)
// python: s, out = coalesce(0, "e", [1, 2], "z"), []; tile7(s, 3, 8, 3, "e", "b", 1); print(setup_for_segreduce(s, "b", ["b"], "z.r", 0, 0, 4, "k", out), out) => 2 [2]
// refused python: s = coalesce(0, "e", [1, 2], "z"); setup_for_segreduce(s, "e", ["e"], "z.r", 0, 0, 4, "k", []) => must have loops inside
// refused python: s = coalesce(0, "e", [1, 2], "z"); scalar_expand_by_index(s, ["e"], "z.q") => unknown list of the inspector `q`
// refused python: s = coalesce(0, "e", [1, 2], "z"); reduce_by_index(s, ["e"], "sum") => use `cudaize` first
// refused lua: coalesce_by_index(0, "r", {"r", "p"}, "z") => `r` a new name
// refused python: make_dense(0, 1, "c") => no loop over a compressed row
// refused python: compact(0, 2, "blocks", 0, "value") => use `make_dense` first
// refused python: make_dense(0, 2, "c"); compact(0, 2, "blocks", 1, "value") => only if it is 0
// refused python: make_dense(0, 2, "c"); compact(0, 1, "blocks", 0, "value") => a block of constant size
// refused python: coalesce(0, "e", [1], "z") => two levels
// refused python: tile(0, 2, 4) => bounds come from data
void kernel(int n, const int *start, const int *column, const double *value, const double *x, double *y) {
  for (int r = 0; r < n; r++)
    for (int p = start[r]; p < start[r + 1]; p++) y[r] += value[p] * x[column[p]];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    int *start = INTS(n + 1, 7);
    for (int r = 0; r < n; r++) start[r + 1] += start[r];
    kernel(n, start, INTS(start[n], n), DOUBLES(start[n]), DOUBLES(n), DOUBLES(n));
  }
}
