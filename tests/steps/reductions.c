// cpu: [{parallel: i, in: R0}, {vectorize: j, in: R0}] => omp critical
// refused cpu: [{parallel: i, in: R1}] => would run them at once
// refused cpu: [{parallel: i, in: R2}] => would run them at once
// refused cpu: [{parallel: i, in: R3}] => would run them at once
// refused cpu: [{reverse: i, in: R4}] => would swap
#include <math.h>

void spellings(int n, const float a[n][n], const int k[n][n], float *out) {
  float sum = 0, product = 1, top = -INFINITY, bottom = INFINITY;
  int least = 99;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      sum = a[i][j] + sum - 0.5f;
      product *= 1 + a[i][j] / 64;
      if (a[i][j] > top) top = a[i][j];
      bottom = fminf(a[i][j], bottom);
      least = least < k[i][j] ? least : k[i][j];
    }
  out[0] = sum, out[1] = product, out[2] = n ? top : 0, out[3] = n ? bottom : 0, out[4] = least;
}

float alternating(int n, const float *a) {
  float s = 0;
  for (int i = 0; i < n; i++) s = a[i] - s;
  return s;
}

int truncating(int n, const float *a) {
  int s = 0;
  for (int i = 0; i < n; i++) s += 3 * a[i];
  return s;
}

float running(int n, float *a) {
  float s = 0;
  for (int i = 0; i < n; i++) s += a[i], a[i] = s;
  return s;
}

float horner(int n, const float *a) {
  float s = 0;
  for (int i = 0; i < n; i++) s = s * 0.5f + a[i];
  return s;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    spellings(n, FLOATS(n * n), INTS(n * n, 1000), FLOATS(5));
    float *out = FLOATS(4);
    out[0] = alternating(n, FLOATS(n)), out[1] = truncating(n, FLOATS(n));
    out[2] = running(n, FLOATS(n)), out[3] = horner(n, FLOATS(n));
  }
}
