// Leapfrog steps of the wave equation in an n-cube with fixed walls. Each pass makes two.
void wave(int passes, int n, float u[n][n][n], float v[n][n][n]) {
  for (int t = 0; t < passes; t++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          v[z][y][x] = 1.4f * u[z][y][x] - v[z][y][x] +
                       0.1f * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] + u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1]);
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          u[z][y][x] = 1.4f * v[z][y][x] - u[z][y][x] +
                       0.1f * (v[z - 1][y][x] + v[z + 1][y][x] + v[z][y - 1][x] + v[z][y + 1][x] + v[z][y][x - 1] + v[z][y][x + 1]);
  }
}
