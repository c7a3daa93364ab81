// Explicit steps of the heat equation on an n by n plate with a fixed edge. Each pass makes two, from u to v and back.
void heat(int passes, int n, float u[n][n], float v[n][n]) {
  for (int t = 0; t < passes; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = 0.5f * u[i][j] + 0.125f * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.5f * v[i][j] + 0.125f * (v[i - 1][j] + v[i + 1][j] + v[i][j - 1] + v[i][j + 1]);
  }
}
