// Complex arithmetic, and math calls.
#include <complex.h>
#include <math.h>

void transform(int n, double _Complex gain, const double _Complex *x, double _Complex *y, double *size) {
  for (int k = 0; k < n; k++) {
    double _Complex sum = 0;
    for (int t = 0; t < n; t++) sum += x[t] * cexp(-2 * M_PI * I * k * t / n);
    y[k] = conj(sum) / gain;
    size[k] = sqrt(cabs(sum)) + creal(y[k]);
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) transform(n, 2 + I, DOUBLES(2 * n), DOUBLES(2 * n), DOUBLES(n));
}
