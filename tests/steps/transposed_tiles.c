// cpu: [{plan: {transpose: 1}, in: R0}] => loopsmith_transpose(LS_out[
// cpu: [{plan: {transpose: 1, tile_inner: 64, tile_outer: 8}, in: R1}] => loopsmith_transpose(LS_u[
// cpu: [{plan: {transpose: 1, tile_inner: 128}, in: R2}] => loopsmith_transpose(LS_d[
// cpu: [{tile: {i: 16}, in: R1}, {copy: {array: u, at: i_tile, fastest: 0}, in: R1}]
// cpu: [{reverse: k, in: R3}, {shift: {loop: k, by: 3}, in: R3}, {vectorize: {loop: k, width: 4}, in: R3}, {copy: {array: a, at: r, fastest: 0}, in: R3}]
// refused cpu: [{copy: {array: u, at: t, fastest: 2}, in: R1}] => counts the dimensions of `u` from 0
// refused cpu: [{copy: {array: u, at: t, into: registers, fastest: 0}, in: R1}] => `fastest` is for `into: buffer`
void there_and_back(int n, const double in[n][n], double out[n][n]) {
  for (int y = 0; y < n; y++) {
    double last = 0;
    for (int x = 0; x < n; x++)
      last = out[y][x] = 0.75 * last + in[y][x];
    for (int x = n - 2; x >= 0; x--)
      out[y][x] = 0.5 * out[y][x + 1] + 0.25 * out[y][x];
  }
}

void in_place(int n, double u[n][n]) {
  for (int t = 0; t < n / 4; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.25 * (u[i - 1][j + 1] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j]);
}

void common_subsequence(int n, const int *s, int d[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      d[i][j] = (d[i - 1][j] > d[i][j - 1] ? d[i - 1][j] : d[i][j - 1]) / 2 + d[i - 1][j - 1] % 5 + (s[i] == s[j - 1]);
}

/* Run backwards, the first statement reads what the last overwrites in an earlier lane. The tile must still be filled. */
void read_first(int n, double a[n][5], double b[4][n], double *x) {
  for (int r = 0; r < n; r++)
    for (int k = 0; k < 4; k++) {
      x[k] = a[r][k + 1];
      for (int j = 0; j < n; j++)
        b[k][j] += x[k];
      a[r][k] = 1;
    }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    there_and_back(n, DOUBLES(n * n), DOUBLES(n * n));
    in_place(n, DOUBLES(n * n));
    read_first(n, DOUBLES(n * 5), DOUBLES(4 * n), DOUBLES(4));
    common_subsequence(n, INTS(n, 3), INTS(n * n, 9));
  }
}
