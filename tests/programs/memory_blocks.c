// memset, memcpy and memmove: on rows, on whole arrays, on local arrays and on structs.
#include "../observe.h"
#include <string.h>

typedef struct { double x, y; } Point;

void rows(int n, int m, double *c, const double *a, int *marks) {
  for (int i = 0; i < n; i++) {
    double sums[2][3];
    memset(sums, 0, sizeof sums);
    memset(c + i * m, 0, m * sizeof *c);
    memset(&marks[i * m], 0xff, sizeof(int) * m);
    for (int j = 0; j < m; j++) sums[1][2] += a[i * m + j], c[i * m + j] += sums[1][2] + sums[0][1];
  }
}

void flat_steps(int steps, int n, int m, double *old, double *next) {
  const size_t bytes = n * m * sizeof(double);
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n; i++)
      for (int j = 0; j < m; j++) next[i * m + j] = 0.5 * (old[(i - 1) * m + j] + old[i * m + j]);
    memcpy((void *)old, next, bytes);
  }
}

void declared_steps(int steps, int n, double old[n][n], double next[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 1; j < n; j++) next[i][j] = 0.5 * (old[i][j - 1] + old[i][j]);
    memcpy(&old[0][0], next, sizeof(double) * n * n);
  }
}

void shifts(int n, int m, Point *points, double (*a)[m]) {
  for (int i = 0; i < n; i++) {
    memmove(a[i] + 1, a[i], (m - 1) * sizeof(double));
    memmove(points + i * m, points + i * m + 1, (m - 1) * sizeof(Point));
  }
}

int main(void) {
  FOR_SIZES(n) {
    rows(n, n + 2, DOUBLES(n * (n + 2)), DOUBLES(n * (n + 2)), INTS(n * (n + 2), 9));
    flat_steps(3, n, n + 2, DOUBLES(n * (n + 2)), DOUBLES(n * (n + 2)));
    declared_steps(3, n, DOUBLES(n * n), DOUBLES(n * n));
    shifts(n, n + 2, DOUBLES(2 * n * (n + 2)), DOUBLES(n * (n + 2)));
  }
}
