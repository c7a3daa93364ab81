// The macros of math.h and float.h, functions with two results, the rarer ones of complex.h, and a label.
#define _GNU_SOURCE
#include "../observe.h"
#include <complex.h>
#include <float.h>
#include <math.h>

#pragma GCC diagnostic ignored "-Wunused-label"

void classify(int n, const double *x, const float *y, int *kinds, double *least) {
  for (int i = 0; i < n; i++) {
    const double own = i % 5 == 0 ? -INFINITY : i % 5 == 1 ? NAN : i % 5 == 2 ? x[i] * DBL_MIN : i % 7 == 0 ? -0.0 : x[i];
  judge:
    kinds[i] = fpclassify(own) + 8 * !!isinf(own) + 16 * !!signbit(y[i]) + 32 * !!isnormal(own) + 64 * isless(own, y[i]) +
               128 * isunordered(own, 0.0) + 256 * islessgreater(own, 0.0) + 512 * isgreaterequal(y[i], FLT_EPSILON);
    least[i] = fmin(DBL_MAX, x[i]);
  }
}

void two_results(int n, const double *x, double *whole, double *rest, int *powers) {
  for (int i = 0; i < n; i++) {
    double sine, cosine;
    sincos(x[i], &sine, &cosine);
    rest[i] = modf(x[i] * 9, whole + i) + frexp(i % 4 ? x[i] : 0, &powers[i]) + sine * cosine;
    rest[i] += lgamma(x[i] + 4) + j0(x[i]) + yn(2, x[i] + 3) + exp10(x[i]) + scalbln(x[i], 3) + ilogb(x[i]);
  }
}

void on_complex_numbers(int n, const double complex *z, double complex (*out)[8]) {
  for (int i = 0; i < n; i++) {
    out[i][0] = csqrt(z[i]) + ~z[i];
    out[i][1] = clog(z[i]) + cproj(z[i]);
    out[i][2] = cpow(z[i], __builtin_complex(0.5, creal(z[i])));
    out[i][3] = csin(z[i]) + 2 * ccos(z[i]) + 3 * ctan(z[i]);
    out[i][4] = csinh(z[i]) + 2 * ccosh(z[i]) + 3 * ctanh(z[i]);
    out[i][5] = casin(z[i]) + 3 * cacos(z[i]);
    out[i][6] = casinh(z[i]) + 3 * cacosh(z[i]);
    out[i][7] = catan(z[i]) + 3 * catanh(z[i]);
  }
}

int main(void) {
  FOR_SIZES(n) {
    classify(n, DOUBLES(n), FLOATS(n), INTS(n, 1), DOUBLES(n));
    two_results(n, DOUBLES(n), DOUBLES(n), DOUBLES(n), INTS(n, 1));
    on_complex_numbers(n, DOUBLES(2 * n), DOUBLES(16 * n));
  }
}
