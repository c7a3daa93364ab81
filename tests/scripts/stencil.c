// python: shift([1], 2, 1); fuse([0, 1], 2); skew([0, 1], 2, [2, 1]); tile(0, 2, 8)
// python: shift([1], 2, 1); original(); nonsingular([[2, 1, 3], [0, 3]]); nonsingular([[3, -1], [0, 1]])
// python: remove_dep(0, 1); remove_dep(1, 0); omp_for(0, 2) => no such dependence: remove_dep: {from: S0, to: S1}
// python: find_stencil_shape(0); reverse([0], 2) => a: (-1) (1)
// cuda python: cudaize(0, "sweep", {}, [], ["i"], []); add_sync(0, "tx")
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
