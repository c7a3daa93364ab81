// C += A B, with 16-bit operands and sums in single precision.
void hgemm(int m, int n, int p, const _Float16 a[m][p], const _Float16 b[p][n], float c[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < p; k++)
        c[i][j] += (float)a[i][k] * (float)b[k][j];
}
