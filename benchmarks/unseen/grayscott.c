// Steps of Gray and Scott's reaction and diffusion of two substances.
#define LAP(a) (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1] - 4 * a[i][j])
void grayscott(int steps, int n, float u[n][n], float v[n][n], float un[n][n], float vn[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        const float r = u[i][j] * v[i][j] * v[i][j];
        un[i][j] = u[i][j] + 0.16f * LAP(u) - r + 0.035f * (1 - u[i][j]);
        vn[i][j] = v[i][j] + 0.08f * LAP(v) + r - 0.095f * v[i][j];
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) u[i][j] = un[i][j], v[i][j] = vn[i][j];
  }
}
