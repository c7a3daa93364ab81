// cpu: [{plan: {tile_inner: 64, tile_outer: 8}, in: R0}] => LS_edge_tile[
// cpu: [{tile: {y: 4, x: 8}, in: R0}, {copy: {array: energy, at: x_tile, into: recomputed}, in: R0}] => LS_energy_tile[
// cpu: [{tile: {q: 8}, in: R1}, {copy: {array: b, at: q_tile, into: recomputed}, in: R1}] => LS_b_tile[
// refused cpu: [{tile: {q: 8}, in: R1}, {copy: {array: c, at: q_tile, into: recomputed}, in: R1}] => `c` cannot be recomputed
// refused cpu: [{tile: {q: 8}, in: R1}, {copy: {array: d, at: q_tile, into: recomputed}, in: R1}] => `d` cannot be recomputed
// refused cpu: [{tile: {q: 8}, in: R1}, {copy: {array: e, at: q_tile, into: recomputed}, in: R1}] => `e` cannot be recomputed
void stages(int n, const double in[n + 4][n + 4], double out[n][n]) {
  double edge[n + 3][n + 2], energy[n + 2][n + 2];
  for (int i = 0; i < n + 3; i++)
    for (int j = 0; j < n + 2; j++) {
      double sum = 0;
      for (int k = 0; k < 3; k++)
        sum += (k - 0.5) * in[i][j + k];
      edge[i][j] = sum;
    }
  for (int i = 0; i < n + 2; i++)
    for (int j = 0; j < n + 2; j++)
      energy[i][j] = edge[i][j] * edge[i + 1][j];
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      out[y][x] = energy[y][x + 1] + energy[y + 2][x + 1] + energy[y + 1][x] + energy[y + 1][x + 2] - edge[y][x];
}

/* Only `b` can be computed again: `c` needs what has changed since, `d` its own neighbour, and `e` lacks an element. */
void results(int n, const double *a, double *z, double *b, double *c, double *d, double *e, double *out) {
  for (int p = 1; p <= n; p++) {
    b[p] = 2 * a[p];
    c[p] = z[p];
    d[p] = d[p - 1] + 1;
    e[p] = a[p];
  }
  for (int p = 0; p <= n; p++)
    z[p] = 0;
  for (int q = 0; q < n; q++)
    out[q] = b[q + 1] + c[q + 1] + d[q + 1] + e[q];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    stages(n, DOUBLES((n + 4) * (n + 4)), DOUBLES(n * n));
    results(n, DOUBLES(n + 1), DOUBLES(n + 1), DOUBLES(n + 1), DOUBLES(n + 1), DOUBLES(n + 1), DOUBLES(n + 1), DOUBLES(n));
  }
}
