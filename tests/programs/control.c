// Loops that end on data, early returns, `switch`, and counters that are read afterwards.
static int sign(double x) {
  if (x > 0.2) return 1;
  if (x < -0.2) return -1;
  return 0;
}

void escape_times(int n, const double c[n][n], int steps[n][n]) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      double z = 0;
      int step = 0;
      while (z * z < 4 && step < 12) z = z * z + c[y][x], step++;
      switch (sign(c[y][x])) {
        case 1: step += 100;  // fall through
        case 0: step *= 2; break;
        default: step = -step;
      }
      steps[y][x] = step;
    }
}

int first_negative(int n, const float a[n][n], int where[n], float sums[n]) {
  int i = -1, j = -1;
  for (i = 0; i < n; i++) {
    for (j = 0; j < n; j++) {
      if (a[i][j] < -0.8f) break;
      if (j % 3 == 1) continue;
      sums[i] += a[i][j];
    }
    where[i] = j;
    if (sums[i] > 0)
      for (int k = 0; k < i; k += 2) sums[i] += a[k][i];
  }
  return 100 * i + j;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    escape_times(n, DOUBLES(n * n), INTS(n * n, 1));
    OBSERVE(first_negative(n, FLOATS(n * n), INTS(n, 1), FLOATS(n)));
  }
}
