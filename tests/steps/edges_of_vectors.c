// cpu: [{simd: {loop: j, width: 8}, in: R0}] => loopsmith_store_lanes
// cpu: [{simd: {loop: j, width: 4}, in: R0}] => = loopsmith_joined(
// cpu: [{simd: {loop: i, width: 4}, in: R3}] => = loopsmith_joined(
// cpu: [{simd: {loop: i, width: 8}, in: R2}] => ls_1part_i
// cpu: [{simd: {loop: j, width: 8, stream: true}, in: R0}] => loopsmith_store_past_caches(*
// cpu: [{simd: j, in: R0}, {unroll_and_jam: {i: 3}, in: R0}, {prefetch: {array: a, at: j, ahead: 64}, in: R0}]
// cpu: [{tile: {j: 32}, in: R0}, {prefetch: {array: a, at: j_tile}, in: R0}] => loopsmith_prefetch(LS_a
// cpu: [{vectorize: {loop: i, width: 8}, in: R1}] => loopsmith_permuted(loopsmith_load_lanes
// cpu: [{simd: {loop: i, width: 16}, in: R2}]
// refused cpu: [{simd: i, in: R1}] => but the loop `i` would run them at once
// refused cpu: [{prefetch: {array: a, at: i}, in: R0}] => uses of `a` is too large or of no fixed size
// refused cuda: [{prefetch: {array: a, at: j}, in: R0}] => `prefetch` is for --target cpu
void rows(int n, const double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j++) {
      const double step = a[i][j] - a[i][j - 1];
      b[i][j] = step * a[j][i];
      c[i][j] += step;
    }
}

void backwards(int n, const double *x, double *y, double *total) {
  for (int i = 0; i < n; i++) {
    y[n - 1 - i] = x[i] + y[n - 1 - i];
    *total += x[n - 1 - i] * x[i];
  }
}

/* A lane beyond the edge would divide by zero. */
void quotients(int n, const int *d, int *q) {
  for (int i = 0; i < n; i++)
    q[i] = (q[i] + 99) / (d[i] | 1) + 7 / (i - n);
}

/* The second statement reads what the first has written in an earlier lane, so the ends of the row keep their order. */
void running(int n, double *x, double *y) {
  for (int i = 1; i < n; i++) {
    x[i] = 2 * x[i] + y[i];
    y[i] += x[i - 1];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    rows(n, DOUBLES(n * n), DOUBLES(n * n), DOUBLES(n * n));
    backwards(n, DOUBLES(n), DOUBLES(n), DOUBLES(1));
    running(n, DOUBLES(n), DOUBLES(n));
    quotients(n, INTS(n, 9), INTS(n, 9));
  }
}
