// Solves L X = B for m right-hand sides, and leaves X in B. L is lower triangular.
void trsm(int n, int m, const double l[n][n], double b[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      for (int k = 0; k < i; k++)
        b[i][j] -= l[i][k] * b[k][j];
      b[i][j] /= l[i][i];
    }
}
