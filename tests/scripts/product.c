// python: permute([3, 1, 2]); permute(1, 2, [3, 2]); permute([0, 1], [2, 1]); original()
// python: distribute([0, 1], 1); scale([1], 1, 4); reverse([1], 2); shift_to(1, 3, -5); print_code() => for(t6 = -5;
// python: distribute([0, 1], 2); fuse([0, 1], 2); shift([1], 1, 4); skew([1], 2, [1, 1])
// python: split(1, 2, "L2 == 2"); split(1, 3, "2*L3 < n"); print(num_statements()) => 7
// python: known("n > 2"); peel(1, 3, -2); print_code() => s3(t2,t4,n - 2); 
// python: distribute([0, 1], 1); unroll(1, 2, 3); print(num_statements()); unroll(3, 3, 2); unroll_extra(0, 2, 4) => 5
// python: tile(1, 2, 4); tile(1, 2, 3, 2, counted, 1, 2); tile(1, 5, 1, 5); tile(1, 3, 0, 3)
// python: tile(1, 3, 8, 3); datacopy(1, 4, "a", stride=2, align=-16); datacopy({1: [3]}, 2, False, 0); print(num_statements()) => LS_a_packed[17]
// python: datacopy([(1, [0, 1])], 3); datacopy(0, 1, "b", stride=0); datacopy_privatized(1, 2, "a", [2]) => LS_c_packed
// python: omp_for(0, 1); pragma(1, 3, "GCC unroll 2"); prefetch(1, 3, "b[k + 4][j]", 0); effort(2) => #pragma GCC unroll 2
// python: print_dep(); print_space(); tile(0, 1, 2) => 0->1: c:flow(0, 0, +) c:flow(0, 0, 0)
// python: step("tile", i=4, j=4); step("vectorize", "j", within="S1"); reverse([0, 1], 1) => loopsmith_double_x
// python: set_schedule(schedule().apply(isl("{ [a, i, b, j, c, k, d] -> [c, k, j, i] }"))); print_code() => s1(t6,t4,t2)
// python: print(dependences(reads(), must_writes(), writes(), schedule())[0].domain() < domain()); reverse([0, 1], 1) => True
// lua: tile(0, 2, 4, 1, "j", "jj", strided); tile(0, 3, 2); print(list_to_string(cur_indices(1))) => jj, j, i, , k
// refused python: set_schedule("{ S0[i, j] -> [1, i, j, 0]; S1[i, j, k] -> [0, i, j, k] }") => would swap
// refused python: set_schedule("{ S0[i, j] -> [0, i, 0, 0]; S1[i, j, k] -> [1, i, j, k] }") => a time of its own
// refused python: shift([0], 1, 1) => would swap
// refused python: distribute([0, 1], 2); shift_to(0, 2, 5); fuse([0, 1], 2) => would swap
// refused python: scale([0], 1, 2) => would swap
// refused python: scale([0, 1], 1, 0) => not invertible
// refused python: permute([1, 3]) => each level from 1 to 3 once
// refused python: known("q > 0") => unknown size `q`
// refused python: known(["n > 4", "n < 2"]) => no statement can run
// refused python: split(1, 1, "L1 < 2 or L1 > 5") => one comparison
// refused python: datacopy(1, 3, "a", align=0) => `align`
// refused python: datacopy([(1, [2, 3])], 3) => one array
// refused python: pragma(1, 3, "ivdep\nint x;") => one line
// refused python: prefetch(1, 3, "b[k][j + 1]", 0) => a fixed number of iterations later
void kernel(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      c[i][j] = 0;
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) kernel(n, DOUBLES(n * n), DOUBLES(n * n), DOUBLES(n * n));
}
