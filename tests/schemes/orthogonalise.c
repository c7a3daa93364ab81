// Scales each column, and takes its share from all later ones.
void orthogonalise(int m, int n, double a[m][n], double share[n][n]) {
  for (int k = 0; k < n; k++) {
    for (int i = 0; i < m; i++) a[i][k] *= share[k][k];
    for (int j = k + 1; j < n; j++) {
      for (int i = 0; i < m; i++) share[k][j] += a[i][k] * a[i][j];
      for (int i = 0; i < m; i++) a[i][j] -= a[i][k] * share[k][j];
    }
  }
}
