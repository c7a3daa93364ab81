// C = A B for each of `count` pairs of n by n matrices. REAL is float unless it is defined.
#ifndef REAL
#define REAL float
#endif
void batched(int count, int n, const REAL a[count][n][n], const REAL b[count][n][n], REAL c[count][n][n]) {
  for (int s = 0; s < count; s++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        c[s][i][j] = 0;
        for (int k = 0; k < n; k++)
          c[s][i][j] += a[s][i][k] * b[s][k][j];
      }
}
