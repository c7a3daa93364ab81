// C = alpha A B + beta C, where A is m by p and B is p by n. REAL is double unless it is defined.
#ifndef REAL
#define REAL double
#endif
void gemm(int m, int n, int p, REAL alpha, const REAL a[m][p], const REAL b[p][n], REAL beta, REAL c[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      c[i][j] *= beta;
      for (int k = 0; k < p; k++)
        c[i][j] += alpha * a[i][k] * b[k][j];
    }
}
