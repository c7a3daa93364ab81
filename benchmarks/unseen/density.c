// A Gaussian kernel density estimate at each point of a grid.
#include <math.h>
void density(int n, int m, const float *grid, const float *sample, float *out) {
  for (int i = 0; i < n; i++) {
    float s = 0;
    for (int j = 0; j < m; j++) s += expf(-8 * (grid[i] - sample[j]) * (grid[i] - sample[j]));
    out[i] = s / m;
  }
}
