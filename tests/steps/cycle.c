// cpu: [{distribute: i, in: S2}, {vectorize: i, in: S2}]
// refused cpu: [distribute: i] => S1(i=1) on line 6 writes an element of `b` that S0(i=2) on line 5 then reads
void leapfrog(int n, double *a, double *b, double *c) {
  for (int i = 1; i < n; i++) {
    a[i] = 0.5 * b[i - 1];
    b[i] += a[i];
    c[i] = a[i] * b[i];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) leapfrog(n, DOUBLES(n), DOUBLES(n), DOUBLES(n));
}
