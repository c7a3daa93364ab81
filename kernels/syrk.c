// The lower triangle of C += A A^T. REAL is double unless it is defined.
#ifndef REAL
#define REAL double
#endif
void syrk(int n, int p, const REAL a[n][p], REAL c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < p; k++)
        c[i][j] += a[i][k] * a[j][k];
}
