// D = (A B) C, with the first product left in T. All are n by n.
void chain(int n, const float a[n][n], const float b[n][n], const float c[n][n], float t[n][n], float d[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i][k] * b[k][j];
      t[i][j] = sum;
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      d[i][j] = 0;
      for (int k = 0; k < n; k++)
        d[i][j] += t[i][k] * c[k][j];
    }
}
