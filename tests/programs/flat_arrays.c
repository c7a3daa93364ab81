// Three dimensions in one subscript, column-major storage, free strides, and rows that a caller lets overlap.
#include <stddef.h>
static inline size_t at(size_t x, size_t y, size_t z, size_t ny, size_t nz) { return (x * ny + y) * nz + z; }

void laplacian(size_t nx, size_t ny, size_t nz, const float *u, float *v) {
  for (size_t x = 1; x + 1 < nx; x++)
    for (size_t y = 0; y < ny; y++)
      for (size_t z = nz; z-- > 1;)
        v[at(x, y, z, ny, nz)] = u[at(x - 1, y, z, ny, nz)] + u[at(x + 1, y, z, ny, nz)] - u[at(x, y, z - 1, ny, nz)];
}

void rank_one(int m, int n, const double *x, int incx, double *a, int row_step, int column_step) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++) a[i * row_step + j * column_step] = 0.5 * a[i * row_step + j * column_step] + x[i * incx] * j;
}

void blur(unsigned n, const float *in, float *out) {
  for (unsigned y = 1; y + 1 < n; y++)
    for (unsigned x = 1; x + 1 < n; x++) {
      const unsigned here = y * n + x;
      out[here] = in[here - n] + in[here + n] + in[here + 1];
    }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    laplacian(n, 3, n + 1, FLOATS(n * 3 * (n + 1)), FLOATS(n * 3 * (n + 1)));
    rank_one(n, 9, DOUBLES(2 * n), 2, DOUBLES(9 * n), 1, n);
    rank_one(n, 9, DOUBLES(n), 1, DOUBLES(9 * n), 9, 1);
    rank_one(n, 9, DOUBLES(n), 1, DOUBLES(2 * n + 9), 2, 1);
    rank_one(n, 2, (double *)DOUBLES(n + 1) + n, -1, DOUBLES(2 * n), 2, 1);
    float *both = FLOATS(n * n);
    blur(n, FLOATS(n * n), both);
    blur(n, both, both);
  }
}
