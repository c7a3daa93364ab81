// y = A x and z = A^T w in one pass over A, which is m by n.
void matvec(int m, int n, const float a[m][n], const float x[n], const float w[m], float y[m], float z[n]) {
  for (int j = 0; j < n; j++)
    z[j] = 0;
  for (int i = 0; i < m; i++) {
    y[i] = 0;
    for (int j = 0; j < n; j++) {
      y[i] += a[i][j] * x[j];
      z[j] += a[i][j] * w[i];
    }
  }
}
