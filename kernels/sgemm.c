// C += A B in single precision, on flat row-major matrices with leading dimensions.
void sgemm(int m, int n, int p, const float *a, int lda, const float *b, int ldb, float *c, int ldc) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < p; k++)
        c[i * ldc + j] += a[i * lda + k] * b[k * ldb + j];
}
