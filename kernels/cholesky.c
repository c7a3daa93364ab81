// Overwrites the lower triangle of A with L, where A = L L^T, one column at a time.
#include <math.h>
void cholesky(int n, double a[n][n]) {
  for (int j = 0; j < n; j++) {
    for (int i = j; i < n; i++)
      for (int k = 0; k < j; k++)
        a[i][j] -= a[i][k] * a[j][k];
    a[j][j] = sqrt(a[j][j]);
    for (int i = j + 1; i < n; i++)
      a[i][j] /= a[j][j];
  }
}
