// Promotions, narrowing, division towards zero, wrapping, and counters of several types and steps.
#include <limits.h>
#include <stdint.h>

void mix(int n, const uint8_t a[n][n], uint8_t b[n][n], int c[2 * n + 1]) {
  for (short i = n - 1; i >= 0; i--)
    for (unsigned char j = 0; j < n; j += 2) {
      const int8_t signed_part = a[i][j];
      b[i][j] = (uint8_t)(a[i][j] * 3 + signed_part / 2) >> 1;
      if ((unsigned)(j - 2) < 5u) b[i][j] ^= 1;
    }
  for (long i = -n; i <= n; i++) c[i / 3 + n] += i % 4 - (i >> 1);
}

void far_end(int from, int count, int *out) {
  for (int i = from; i != from + count; i++)
    for (int i2 = 0; i2 < 3; i2++) {
      int i3 = i - from;
      { int i = 3 * i3 + i2; out[i] += i; }
    }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    mix(n, BYTES(n * n), BYTES(n * n), INTS(2 * n + 1, 50));
    far_end(INT_MAX - n, n, INTS(3 * n, 9));
  }
}
