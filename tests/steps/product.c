// cpu: [permute: [k, j, i]]
// cpu: [tile: {i: 16, j: 12, k: 7}, tile: {i: 5, j: 4}, parallel: i_tile, parallel: j_tile] => collapse(2)
// cpu: [unroll: {k: 3}, unroll_and_jam: {i: 2}]
// cpu: [vectorize: {loop: j, width: 4}] => __vector_size__(32)
// cpu: [vectorize: {loop: k, width: 4}] => c_register
// cpu: [permute: [k, i, j], parallel: k] => omp critical
// cpu: [tile: {j: 16, k: 8}, permute: [j, i, k], vectorize: {loop: j, width: 4}, unroll_and_jam: {i: 3, j: 2}, copy: {array: b, at: k_tile}, copy: {array: a, at: k_tile}, copy: {array: c, at: i, into: registers}] => = LS_alpha * LS_a[
// cpu: [copy: {array: c, at: i}, copy: {array: b, at: i}, parallel: i] => b_packed
// cpu: [schedule: {isl: {schedule-algorithm: feautrier}}, tile: {c1: 4}]
// cuda: [map: {grid: [i], block: {j: 32}, blocks: [5]}]
// cuda: [tile: {i: 8, j: 16, k: 8}, permute: [k, i, j], map: {grid: [i_tile, j_tile], block: {i: 4, j: 8}}, place: {a: shared, b: shared, c: registers}] => __syncthreads
// cuda: [tile: {i: 6, j: 10}, map: {grid: [i_tile, j_tile], block: {i: 4, j: 4}}, place: {a: texture, c: shared}] => __ldg
// cuda: [tile: {i: 8, j: 16, k: 4}, permute: [k, i, j], map: {grid: [i_tile, j_tile], block: {i: 4, j: 8}, run: {j: 2}, warp: 8, resident: 2}, unroll: {k: 4}, copy: {array: c, at: j_thread, into: registers}, copy: {array: a, at: k_tile, into: shared, stages: 3, pad: 2}, copy: {array: b, at: k_tile, into: shared, stages: 3}] => loopsmith_copy_async<2>(LS_b_shared
// cuda: [tile: {i: 32, j: 32, k: 256}, map: {grid: [i_tile, j_tile], block: {i: 8, j: 8}}, copy: {array: a, at: k_tile, into: shared, stages: 2}, place: {b: constant}] => 64, 131072, loopsmith_on
// cuda: [tile: {k: 16}, permute: [k_tile, i, j], map: {grid: [k_tile, i, j], block: {k: 16, j: 2}, reduce: true}, place: {c: registers}] => loopsmith_across_lanes<loopsmith_fold_sum, 16>
// cuda: [permute: [k, i, j], map: {grid: [i], block: {j: 32}}, graph: {loop: k, iterations: 4}] => += *loopsmith_ahead
// refused exact cuda: [map: {grid: [i], block: {k: 32}, reduce: true}] => the loop `k_thread` would run them at once
// refused cuda: [tile: {j: 8}, map: {grid: [i, j_tile], block: {k: 32}, reduce: true}, copy: {array: c, at: j_tile, into: shared}] => can be copied only into registers
// refused cuda: [map: {grid: [i], block: {j: 32}}, graph: {loop: k, iterations: 4}] => must be outside the grid loops
// refused cuda: [map: {grid: [i], block: {j: 32}, warp: 8}] => do not fill this block
// refused cuda: [map: {grid: [i], block: {i: 8, j: 4}, tensor_cores: true}] => tensor cores take a sum of products
// refused cuda: [map: {grid: [i], block: {j: 32}}, copy: {array: c, at: i, into: constant}] => cannot be constant
// refused cpu: [copy: {array: b, at: i, stages: 2}] => are for `into: shared`
// refused exact cpu: [reverse: k] => step 1 (reverse: k): S0(i=0, j=0, k=0) on line 38
// refused exact cpu: [vectorize: k] => the loop `k_lane` would run them at once
// refused cuda: [map: {grid: [i], block: {k: 32}}] => the loop `k_thread` would run them at once
// refused cuda: [map: {grid: [i], block: {j: 2048}}] => over CUDA's limit of 1024
// refused cuda: [tile: {i: 256, j: 32, k: 128}, map: {grid: [i_tile, j_tile], block: {j: 32}}, place: {a: shared}] => bytes of shared memory
// refused cuda: [parallel: i] => are for --target cpu
// refused cpu: [copy: {array: b, at: i, into: registers}] => `b` cannot be copied at `i`
// refused cpu: [tile: {i: 0}] => must be from 1 to
// refused cpu: [vectorize: {loop: j, width: 3}] => power of two
void product(int m, int n, double alpha, const double a[m][n], const double b[n][m], double c[m][m]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < n; k++)
        /* The one statement. */
        c[i][j] += alpha * a[i][k] * b[k][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) product(n, n + 2, 0.75, DOUBLES(n * (n + 2)), DOUBLES(n * (n + 2)), DOUBLES(n * n));
}
