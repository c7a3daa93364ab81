// The table of dynamic time warping between two series.
#include <math.h>
void warping(int n, int m, const float *a, const float *b, float c[n + 1][m + 1]) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      float least = c[i - 1][j] < c[i][j - 1] ? c[i - 1][j] : c[i][j - 1];
      least = c[i - 1][j - 1] < least ? c[i - 1][j - 1] : least;
      c[i][j] = fabsf(a[i - 1] - b[j - 1]) + least;
    }
}
