// Counters that start outside their loop or run on through a nest, named strides in any order, and views by casts.
static inline double *at(double *matrix, int n, int row, int column) { return &matrix[row * n + column]; }

int halves(int n, int from, double *a) {
  int i = from;
  while (i < n) a[i++] *= 0.5;
  return i;
}

void streams(int n, const float *in, float *out) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++) *out++ = *in++ * row;
}

void halo(int nx, int ny, const double *u, double *v) {
  const int sy = nx + 2, sz = sy * (ny + 2);
  for (int i = 1; i <= nx; i++)
    for (int j = 1; j <= ny; j++)
      for (int k = 1; k <= 2; k++) v[i + j * sy + k * sz] = u[i + j * sy + k * sz + sy] - u[i + j * sy + (k - 1) * sz];
}

void by_reference(const int *n, const int *ld, const double *x, int step, double *a) {
  int ix = 1;
  for (int j = 0; j < *n; j++, ix += step)
    for (int i = 0; i < *n; i++) a[i + j * *ld] += x[ix];
}

void view(int n, const double *flat, double *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) *at(out, n, i, j) += ((const double (*)[n])flat)[j][i];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    OBSERVE(halves(n, 2, DOUBLES(n)));
    streams(n, FLOATS(n * n), FLOATS(n * n));
    halo(n, 3, DOUBLES(20 * (n + 2)), DOUBLES(20 * (n + 2)));
    by_reference(&n, &(int){n + 1}, DOUBLES(2 * n + 1), 2, DOUBLES(n * (n + 1)));
    view(n, DOUBLES(n * n), DOUBLES(n * n));
  }
}
