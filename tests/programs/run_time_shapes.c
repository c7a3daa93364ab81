// Steps and shifts that are arguments, an optional array, and a bound from sizeof.
#include <stddef.h>
static const int primes[] = {2, 3, 5, 7, 11};

void sample(int n, int stride, const double a[n][n], const double *bias, double b[n][n]) {
  for (int i = n - 1; i >= 0; i -= stride)
    for (int j = 0; j < n; j += stride) b[i][j] = a[j][i] + (bias != NULL ? bias[j] : i);
}

void coarsen(int level, int n, const float *fine, float *coarse) {
  for (int i = 0; i < n >> level; i++)
    for (int j = 0; j < 1 << level; j++) coarse[i] += fine[(i << level) + j];
}

void residues(int n, int *out) {
  for (int i = 0; i < n; i++)
    for (size_t p = 0; p < sizeof primes / sizeof *primes; p++) out[i] += i % primes[p];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    sample(n, 3, DOUBLES(n * n), DOUBLES(n), DOUBLES(n * n));
    sample(n, 1, DOUBLES(n * n), NULL, DOUBLES(n * n));
    coarsen(2, n, FLOATS(n), FLOATS(n / 4));
    residues(n, INTS(n, 5));
  }
}
