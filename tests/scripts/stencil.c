// python: shift([1], 2, 1); fuse([0, 1], 2); skew([0, 1], 2, [2, 1]); tile(0, 2, 8)
// python: shift([1], 2, 1); original(); nonsingular([[2, 1, 3], [0, 3]]); nonsingular([[3, -1], [0, 1]])
// python: remove_dep(0, 1); remove_dep(1, 0); omp_for(0, 2) => no such dependence: remove_dep: {from: S0, to: S1}
// python: find_stencil_shape(0); reverse([0], 2) => a: (-1) (1)
// cuda python: cudaize(0, "sweep", {}, [], ["i"], []); add_sync(0, "tx")
// python: datacopy_privitized(0, 1, "b", [1]); print_dep_ufs("pairs"); print(open("pairs").read()); print_ri() => b:flow { s0[L1, L2] -> s1[L1', L2'] :
// refused cuda python: tile_by_index(["i"], [8], {"l1_control": "ii"}, ["ii", "t", "i"], None) => would swap
// refused cuda python: tile7(0, 2, 8, 1, "i", "ii", counted) => would swap
// refused cuda python: tile3(0, 2, 1) => would swap
// refused cuda lua: distribute_by_index({0, 1}, "t") => in a cycle
// refused cuda python: permute(0, ["i", "t"]) => would swap
// refused cuda python: rename_index(0, "t", "tx") => at once
// refused cuda python: rename_index(0, "t", "i") => has an index `i` already
// refused cuda python: add_sync(0, "q") => unknown index `q`
// refused cuda python: normalize_index("q") => unknown index `q`
// refused cuda lua: split_with_alignment_by_index(0, "i", 0) => the multiple is from 1
// refused python: reduce_by_index(0, ["i"], "sum") => does not accumulate
// refused python: peel(0, 2, 65) => at most 64
// refused python: remove_dep(0, 2) => there is no statement 2
// refused python: hard_loop_bounds(0, 3) => there is no level 3
// refused python: step("reverse", "t") => would swap
// refused python: remove_dep(0, 0); step("expand", within="S0"); step("order", ["S0b", "S0a"]) => would swap
// refused python: stencil_temp(0) => not supported
// refused python: fuse([0, 1], 2) => would swap
// refused python: distribute([0, 1], 1) => in a cycle
// refused python: permute([2, 1]) => would swap
// refused python: reverse([0, 1], 1) => would swap
// refused python: skew([0, 1], 1, [1, -1]) => would swap
// refused python: nonsingular([[0, 1], [1, 0]]) => would swap
// refused python: tile(0, 2, 8) => would swap
// refused python: split(0, 1, "L2 < 4") => would swap
// refused python: omp_for(0, 1) => at once
// refused cuda python: cudaize(0, "sweep", {}, ["t"], ["i"], []) => at once
void kernel(int n, double *a, double *b) {
  for (int t = 0; t < n; t++) {
    for (int i = 1; i < n - 1; i++) b[i] = 0.4 * (a[i - 1] + a[i + 1]);
    for (int i = 1; i < n - 1; i++) a[i] = b[i];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) kernel(n, DOUBLES(n), DOUBLES(n));
}
