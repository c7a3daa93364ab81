// cpu: [{simd: {loop: j, width: 4}, in: R0}, {unroll_and_jam: {i: 3}, in: R0}] => = loopsmith_in_register(
// cpu: [{simd: {loop: j, width: 8}, in: R0}, {unroll_and_jam: {i: 2}, in: R0}] => loopsmith_shuffled(LS_
// cpu: [{simd: {loop: j, width: 4}, in: R1}, {unroll_and_jam: {i: 4}, in: R1}] => = loopsmith_in_register(
void by_parity(int n, double u[2][n][n]) {
  for (int t = 0; t < 3; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[(t + 1) % 2][i][j] = 0.25 * (u[t % 2][i - 1][j] + u[t % 2][i + 1][j] + u[t % 2][i][j - 1] + u[t % 2][i][j + 1]);
}

/* A row is read before and after it changes, and at `k` it may be any row. */
void in_place(int n, int k, double u[n][n]) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 0; j < n; j++)
      u[i][j] = 0.25 * (u[i - 1][j] + u[i][j] + u[i + 1][j] + u[k][j]);
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    by_parity(n, DOUBLES(2 * n * n));
    in_place(n, n / 2, DOUBLES(n * n));
  }
}
