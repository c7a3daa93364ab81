// Gauss-Seidel sweeps for Poisson's equation on an n by n grid, in place.
void relax(int sweeps, int n, const double f[n][n], double u[n][n]) {
  for (int t = 0; t < sweeps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.25 * (u[i - 1][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j] - f[i][j]);
}
