// cuda: [plan: {diamond: 8, block: [4, 8], columns: 2}] => loopsmith_peek(LS_u
// cuda: [plan: {diamond: 12, pack: false, graph: 2}] => t_tile
// cuda: [plan: {stream: 4, block: [2, 4], graph: 3}] => loopsmith_move<4>(LS_u[
// cpu: [{wrap: {loop: i, inside: t, value: 0}, in: S0}, {rename: {p: i}, in: S2}, {shift: {loop: i, by: 1}, in: S2}, {diamond: {time: t, space: i, size: 8, slope: 2}, in: [S0, S1]}, {diamond: {time: t, space: i, size: 8, slope: 2, lag: 2}, in: S2}, parallel: i_tile] => omp parallel
// cpu: [plan: {diamond: 8, tile_inner: 16, stream: 2}] => j_tile
// refused cpu: [{wrap: {loop: i, inside: t, value: 0}, in: S0}, {rename: {p: i}, in: S2}, diamond: {time: t, space: i, size: 8}] => they would swap
// refused cpu: [diamond: {time: t, space: i, size: 8}] => S0 has no loop `i`
// refused cpu: [diamond: {time: t, space: j, size: 6, slope: 2}] => a multiple of twice that
void time_steps(int steps, int n, float u[n + 1][n], float v[n + 1][n]) {
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < n; j++)
      v[0][j] = t;
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = 0.25f * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    for (int p = 1; p < n; p++)
      for (int j = 0; j < n; j++)
        u[p][j] = 0.5f * (v[p - 1][j] + v[p + 1][j]);
  }
}

#include "../observe.h"
int main(void) { FOR_SIZES(n) time_steps(n / 2 + 1, n, FLOATS((n + 1) * n), FLOATS((n + 1) * n)); }
