// C = alpha A B + beta C, where A is m by p and B is p by n.
void gemm(int m, int n, int p, double alpha, const double a[m][p], const double b[p][n], double beta, double c[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      c[i][j] *= beta;
      for (int k = 0; k < p; k++)
        c[i][j] += alpha * a[i][k] * b[k][j];
    }
}
