// Calls `kernel` once and prints its result, on data over many magnitudes: falling towards the last corner, or with
// SCATTERED in no order. The first argument is the size; with a second, no input is negative. Zeros surround each array.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static REAL *matrix(int n, int has_signs) {
  REAL *all = calloc(3 * n * n, sizeof *all);
  for (int at = 0; at < n * n; at++) {
    const double depth = SCATTERED ? drand48() : (at / n + at % n) / (2.0 * n), sign = drand48() < 0.5 ? -1 : 1;
    all[n * n + at] = (has_signs ? sign : 1) * (1 + drand48()) * pow(10, -DECADES * depth);
  }
  return all + n * n;
}

int main(int count, char **words) {
  const int n = atoi(words[1]);
  REAL *a = matrix(n, count == 2), *b = matrix(n, count == 2), *c = matrix(n, count == 2);
  kernel(n, (void *)a, (void *)b, (void *)c);
  for (int at = 0; at < n * n; at++) printf("%.17g\n", (double)c[at]);
}
