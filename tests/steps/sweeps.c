// cpu: [{plan: {}, in: R0}] => omp critical
// cpu: [{plan: {chains: 4, tile_outer: 8, tile_inner: 16}, in: R1}] => i_tile
// cpu: [{vectorize: {loop: i, width: 4}, in: R2}] => loopsmith_exp(ls_0[
// exact cpu: [{vectorize: {loop: i, width: 4}, in: R2}] => __builtin_exp(ls_0[
// refused cpu: [plan: {columns: 2305843009213693952}] => `columns` takes whole numbers from 0 to
#include <math.h>
#define noinline __attribute__((noinline))
void both_ways(int n, const double a[n][n], const double *x, double *y, double *z) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      y[i] += a[i][j] * x[j];
  for (int p = 0; p < n; p++)
    for (int q = 0; q < n; q++)
      z[p] += a[q][p] * x[q];
}

void in_place(int n, double u[n][n]) {
  for (int t = 0; t < n / 4; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.25 * (u[i - 1][j + 1] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j - 1]);
}

/* Neither the load nor the division may happen where its test fails. */
void choices(int n, const double *x, double *y, const int *d, int *q) {
  for (int i = 0; i < n; i++) {
    y[i] = x[i] > 0 ? exp(x[i]) : sqrt(-x[i]);
    y[i] += i < 3 ? 0 : x[i - 3];
    q[i] = d[i] ? 99 / d[i] : 0;
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    both_ways(n, DOUBLES(n * n), DOUBLES(n), DOUBLES(n), DOUBLES(n));
    in_place(n, DOUBLES(n * n));
    choices(n, DOUBLES(n), DOUBLES(n), INTS(n, 3), INTS(n, 3));
  }
}
