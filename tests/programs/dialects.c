// GNU extensions, and the limits of float.h.
#include <complex.h>
#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LARGER(a, b) __extension__({ __typeof__(a) a_ = (a); __auto_type b_ = (b); a_ > b_ ? a_ : b_; })
#define HALF(x) _Generic((x), float: half_of_float, default: half_of_double)(x)
#define TAPS 3

static float half_of_float(float x) { return x / 2; }
static double half_of_double(double x) { return x / 2; }

typedef struct { union { int32_t whole; float part; } either; unsigned flag : 1; double weight; } item;

void extensions(int n, double *a, const double *b, const int *steps) {
  unsigned __int128 wide = (unsigned __int128)n << 70;
  for (int i = 0; i < n; i++) a[i] = LARGER(a[i], b[i]) + HALF(b[i]) + (steps[i] ?: 7) + '\x41';
  a[0] += (double)(wide >> 70);
}

void limits(int n, double *a, item *items) {
  for (int i = 0; i < n; i++) {
    const double taps[] = {[1] = 0.5, 0.25}, rows[][TAPS] = {{1, 2, 3}, {0}, {[2] = 4}};
    const bool is_large = a[i] > DBL_EPSILON && a[i] < DBL_MAX;
    a[i] = (is_large ? taps[2] : FLT_MIN) + rows[2][2] + rows[1][1] + sizeof(item) + offsetof(item, weight);
    items[i].weight += a[i];
  }
}

void parts(int n, const double complex *z, double *a) {
  for (int i = 0; i < n; i++) a[i] = __real__ z[i] - __imag__ z[i];
}

#include "../observe.h"
int main(void) {
  static item items[50];
  int steps[50] = {0, 2, 3};
  extensions(50, DOUBLES(50), DOUBLES(50), steps);
  limits(50, DOUBLES(50), items);
  parts(25, (void *)DOUBLES(50), DOUBLES(25));
}
