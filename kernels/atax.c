// y = A^T (A x), where A is m by n. The product A x is left in t.
void atax(int m, int n, const double a[m][n], const double x[n], double t[m], double y[n]) {
  for (int j = 0; j < n; j++)
    y[j] = 0;
  for (int i = 0; i < m; i++) {
    t[i] = 0;
    for (int j = 0; j < n; j++)
      t[i] += a[i][j] * x[j];
    for (int j = 0; j < n; j++)
      y[j] += a[i][j] * t[i];
  }
}
