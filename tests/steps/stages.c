// cpu: [{plan: {tile_outer: 32}, in: R0}] => ls_y_tile
// cpu: [{plan: {tile_outer: 32, bypass: true}, in: R1}] => ls_y_tile
/* All three arrays stay live. The rows of the last two nests have one length, and those of the first another. */
void three_stages(int n, const float in[n + 4][n + 2], float a[n + 4][n + 1], float b[n + 2][n], float out[n][n]) {
  for (int r = 0; r < n + 4; r++)
    for (int x = 0; x < n + 1; x++)
      a[r][x] = in[r][x] + in[r][x + 1];
  for (int y = 1; y < n + 3; y++)
    for (int x = 0; x < n; x++)
      b[y - 1][x] = a[y - 1][x] + a[y + 1][x + 1];
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      float sum = a[y][x];
      for (int d = 0; d < 3; d++)
        sum += b[y + d][x];
      out[y][x] = sum;
    }
}

/* The second nest overwrites what the first reads in other rows. */
void there_and_back(int n, float u[n + 2][n], float v[n + 2][n]) {
  for (int y = 1; y <= n; y++)
    for (int x = 0; x < n; x++)
      v[y][x] = u[y - 1][x] + u[y + 1][x];
  for (int y = 1; y <= n; y++)
    for (int x = 0; x < n; x++)
      u[y][x] = v[y - 1][x] + v[y][x];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    three_stages(n, FLOATS((n + 4) * (n + 2)), FLOATS((n + 4) * (n + 1)), FLOATS((n + 2) * n), FLOATS(n * n));
    there_and_back(n, FLOATS((n + 2) * n), FLOATS((n + 2) * n));
  }
}
