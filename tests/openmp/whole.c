// Each function is one region, whose outermost loop under a pragma can run on threads.
#include <math.h>
#define DEPTH 2

void around(int n, const double a[n][n], double b[n][n]) {
#pragma omp parallel
#pragma omp for
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
}

void two_phases(int n, double a[n][n], double *norm) {
  int i, j, verbose = 0;
  double sum = 0, scale;
#pragma omp parallel default(none) private(j, scale) shared(n, a, sum, norm, verbose) if (n > 2)
  {
#pragma omp for reduction(+ : sum) collapse(DEPTH) nowait
    for (i = 0; i < n; i++)
      for (j = 0; j < n; j++) sum += a[i][j] * a[i][j];
#pragma omp barrier
    scale = 1 / (1 + sum);
#pragma omp single nowait
    *norm = sum;
#pragma omp for schedule(dynamic, 2)
    for (i = 0; i < n; i++)
      for (j = 0; j < n; j++) a[i][j] *= scale;
  }
  (void)verbose;
}

double clauses(int n, double factor, double a[n][n]) {
  double last = 0, scratch = 7;
  int at = 3;
#pragma omp parallel for firstprivate(factor, scratch) lastprivate(last) linear(at : 2)
  for (int i = 0; i < n; i++) {
    scratch = factor * at;
    last = a[i][0];
    at += 2;
    for (int j = 0; j < n; j++) a[i][j] += scratch;
  }
  return n ? last + scratch + at : 0;
}

void branches(int n, const double a[n][n], double b[n][n]) {
  double root, twice;
#pragma omp parallel for private(root, twice)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (a[i][j] > 0) twice = 2 * a[i][j];
      if (a[i][j] > 0) {
        b[i][j] = twice;
      } else {
        root = sqrt(-a[i][j]);
        b[i][j] = root * root * root;
      }
    }
}

double by_hand(int n, const double a[n][n], double *most) {
  double total = 1;
#pragma omp parallel
  {
    double own = 0, highest = -9;
#pragma omp for nowait
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        own += a[i][j];
        if (a[i][j] > highest) highest = a[i][j];
      }
#pragma omp atomic
    total += 0.5 * own;
#pragma omp critical(extremes)
    if (highest > *most) *most = highest;
  }
  return total;
}

void histogram(int n, const int *bin, int *counts) {
#pragma omp parallel for
  for (int i = 0; i < n * n; i++) {
#pragma omp atomic
    counts[bin[i] + 2]++;
  }
}

int flags(int n, const double a[n][n]) {
  int any = 5, all = 1;
#pragma omp parallel for reduction(|| : any) reduction(&& : all)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (a[i][j] > 0.99) any = 1;
      all = all && a[i][j] > -0.99;
    }
  return 2 * any + all;
}

double swapping(int n, double *now, double *next) {
#pragma omp parallel
  for (int t = 0; t < 3; t++) {
#pragma omp for
    for (int i = 0; i < n * n; i++) next[i] = 0.5 * now[n * n - 1 - i] + t;
#pragma omp single
    {
      double *const old = now;
      now = next, next = old;
    }
  }
  return n ? now[0] : 0;
}

static double dot;
static void step(int n, double a[n][n], double rate) {
  int i, j;
  double row[50];
#pragma omp for reduction(+ : dot)
  for (i = 0; i < n; i++) {
    for (j = 0; j < n; j++) row[j] = rate * a[i][j];
    for (j = 0; j < n; j++) a[i][j] += row[n - 1 - j], dot += row[j];
  }
}

void with_helper(int n, double a[n][n]) {
  static int calls;
#pragma omp parallel
  for (int t = 0; t < 3; t++) step(n, a, 0.125), calls++;
}

int sweep(const int *last, int n, double a[n][n]) {
  int i, j;
  for (i = *last; i > 0; i--) {
#pragma omp for
    for (j = 0; j < n; j++) a[i][j] += 0.5 * a[i - 1][j];
  }
  return i;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    double (*a)[n] = DOUBLES(n * n);
    int ends = 0, last = n - 1;
    around(n, a, DOUBLES(n * n));
    two_phases(n, a, DOUBLES(1));
    OBSERVE(clauses(n, 0.25, DOUBLES(n * n)));
    branches(n, a, DOUBLES(n * n));
    OBSERVE(by_hand(n, DOUBLES(n * n), DOUBLES(1)));
    histogram(n, INTS(n * n, 9), INTS(11, 4));
    OBSERVE(flags(n, DOUBLES(n * n)));
    OBSERVE(swapping(n, DOUBLES(n * n), DOUBLES(n * n)));
    with_helper(n, a);
    step(n, a, 0.5);
#pragma omp parallel reduction(+ : ends)
    {
      step(n, a, 0.25);
      ends += sweep(&last, n, a);
    }
    OBSERVE(ends), OBSERVE(dot);
  }
}
