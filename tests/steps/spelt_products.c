/* Products and solvers as people spell them. Each region is a function, and `normalise` refuses a rewrite that is idle. */
// cpu: [{normalise: [temporaries], in: R0}, {normalise: [tiling], in: R1}, {normalise: [partial_sums, tiling], in: R2}, {normalise: [partial_sums, unrolling], in: R3}, {normalise: [temporaries, accumulators, unrolling], in: R4}, {normalise: [temporaries, accumulators], in: R5}, {normalise: [partial_sums], in: R6}]
// cpu: [{plan: {}, in: [R0, R1]}] => LS_alpha * LS_a[
// cpu: [{plan: {tile: [4, 4, 4, 4, 4, 4]}, in: R1}] => kk
// cpu: [{plan: {}, in: R0}, {pragma: {loop: j_tile, text: GCC ivdep}, in: R0}] => factor
// refused exact cpu: [normalise: [partial_sums]] => which `--exact` forbids
// refused cpu: [{reverse: i, in: R0}, normalise: [temporaries]] => must come before the region's other steps
// refused cpu: [{normalise: [temporaries, accumulators], in: R7}] => "temporaries" finds nothing
// refused cpu: [{normalise: [accumulators], in: R7}] => "accumulators" finds nothing
// refused cpu: [{normalise: [tiling], in: R8}] => "tiling" finds nothing
void hoisted(int n, double alpha, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++) {
      const double factor = alpha * a[i * n + k];
      for (int j = 0; j < n; j++) c[i * n + j] -= factor * b[k * n + j];
    }
}

void tiled(int n, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int ii = 0; ii < n; ii += 8)
    for (int kk = 0; kk < n; kk += 8)
      for (int jj = 0; jj < n; jj += 8)
        for (int i = ii; i < ii + 8 && i < n; i++)
          for (int k = kk; k < kk + 8 && k < n; k++)
            for (int j = jj; j < jj + 8 && j < n; j++) c[i][j] += a[i][k] * b[k][j];
}

void whole_tiles(int n, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int ii = 0; ii < n / 4; ii++)
    for (int kk = 0; kk < n / 4; kk++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < n; j++) {
          double sum = 0;
          for (int k = 0; k < 4; k++) sum += a[4 * ii + i][4 * kk + k] * b[4 * kk + k][j];
          c[4 * ii + i][j] += sum;
        }
}

void two_sums(int n, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double even = 0, odd = 0;
      int k = 0;
      for (; k + 1 < n; k += 2) even += a[i][k] * b[k][j], odd += a[i][k + 1] * b[k + 1][j];
      for (; k < n; k++) even += a[i][k] * b[k][j];
      c[i][j] = even + odd;
    }
}

void two_rows(int n, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int i = 0; i + 1 < n; i += 2)
    for (int j = 0; j < n; j++) {
      double upper = 0, lower = 0;
      for (int k = 0; k < n; k++) {
        const double shared = b[k][j];
        upper += a[i][k] * shared, lower += a[i + 1][k] * shared;
      }
      c[i][j] = upper, c[i + 1][j] = lower;
    }
}

void named_multiplier(int n, double a[n][n]) {
  for (int k = 0; k < n; k++) {
    const double inverse = 1 / (a[k][k] + 50);
    for (int i = k + 1; i < n; i++) {
      const double multiplier = a[i][k] * inverse;
      for (int j = k + 1; j < n; j++) a[i][j] -= multiplier * a[k][j];
      a[i][k] = multiplier;
    }
  }
}

void sums_apart(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = 0;
      for (int k = 0; k < j; k++) sum += a[i][k] * a[j][k];
      if (i == j) a[i][i] = 50 + (a[i][i] - sum);
      else a[i][j] = (a[i][j] - sum) / a[j][j];
    }
}

/* The first update overwrites what the multiplier was made from, and the last reads the element before it is stored. */
void overwritten(int n, double a[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      const double multiplier = a[i][k] * 0.125;
      for (int j = k; j < n; j++) a[i][j] -= multiplier * a[k][j];
      a[i][k] = multiplier;
    }
}

/* Without the tiles, each element would see its neighbour at another time. */
void tiles_that_matter(int n, double a[n][n]) {
  for (int ii = 0; ii < n; ii += 8)
    for (int j = 0; j < n; j++)
      for (int i = ii; i < ii + 8 && i < n - 1; i++) a[0][i] += 0.125 * a[0][i + 1];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    const double *a = DOUBLES(n * n), *b = DOUBLES(n * n);
    hoisted(n, 0.75, a, b, DOUBLES(n * n));
    tiled(n, (void *)a, (void *)b, DOUBLES(n * n));
    whole_tiles(n, (void *)a, (void *)b, DOUBLES(n * n));
    two_sums(n, (void *)a, (void *)b, DOUBLES(n * n));
    two_rows(n, (void *)a, (void *)b, DOUBLES(n * n));
    named_multiplier(n, DOUBLES(n * n));
    sums_apart(n, DOUBLES(n * n));
    overwritten(n, DOUBLES(n * n));
    tiles_that_matter(n, DOUBLES(n * n));
  }
}
