// The Manhattan distance between each of m points and each of n others, in d dimensions.
#include <math.h>
void distances(int m, int n, int d, const float x[m][d], const float y[n][d], float out[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      out[i][j] = 0;
      for (int k = 0; k < d; k++)
        out[i][j] += fabsf(x[i][k] - y[j][k]);
    }
}
