// cpu: [{plan: {diamond: 4, tile_outer: 2, stream: 2}, in: R0}] => ls_i_tile2
// cpu: [{plan: {diamond: 1}, in: R1}] => ls_t_tile
// cpu: [{plan: {diamond: 4, tile_outer: 2, tile_inner: 8, stream: 1}, in: R2}] => ls_j_tile
// cpu: [{plan: {diamond: 12, tile_outer: 2, tile_other: 4}, in: R3}] => ls_y_tile
/* The rows wrap around, so their axis is folded in half. */
void cylinder(int steps, int n, float u[2][n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++)
      for (int j = 1; j < n; j++)
        u[(t + 1) % 2][i][j] = 0.25f * (u[t % 2][(i + n - 1) % n][j] + u[t % 2][(i + 1) % n][j]) + 0.5f * u[t % 2][i][j - 1];
}

/* The same through a copy of each end beyond the other. Half of the ring runs backwards once it is folded. */
void ring(int steps, int n, double u[2][n + 2]) {
  for (int t = 0; t < steps; t++) {
    u[t % 2][0] = u[t % 2][n];
    u[t % 2][n + 1] = u[t % 2][1];
    for (int i = 1; i <= n; i++)
      u[(t + 1) % 2][i] = 0.5 * (u[t % 2][i - 1] + u[t % 2][i + 1]);
  }
}

/* Loops down the columns, an edge at the far end, a source in the middle, and a probe that only reads the grid. */
void plate(int steps, int n, float u[2][n + 2][n + 2], float *probe) {
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j <= n; j++)
      for (int i = 1; i <= n; i++)
        u[(t + 1) % 2][i][j] = 0.5f * (u[t % 2][i - 1][j + 1] + u[t % 2][i + 1][j - 1]);
    for (int k = 1; k <= n; k++)
      u[(t + 1) % 2][k][n + 1] = u[(t + 1) % 2][k][n];
    u[(t + 1) % 2][n / 2][n / 2] += 1;
    probe[t] = u[t % 2][n][1];
  }
}

void taps(int steps, int n, const float *weights, float u[2][n][n][n]) {
  for (int t = 0; t < steps; t++)
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
          float sum = 0;
          for (int d = -1; d <= 1; d++)
            sum += weights[d + 1] * u[t % 2][z + d][y - d][x + d];
          u[(t + 1) % 2][z][y][x] = sum;
        }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    cylinder(9, n, FLOATS(2 * n * n));
    ring(21, n, DOUBLES(2 * (n + 2)));
    plate(9, n, FLOATS(2 * (n + 2) * (n + 2)), FLOATS(9));
    if (n < 40) taps(5, n, FLOATS(3), FLOATS(2 * n * n * n));
  }
}
