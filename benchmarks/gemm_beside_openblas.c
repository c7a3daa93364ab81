// Times an export of kernels/gemm.c and OpenBLAS's dgemm in turns, and compares their results.
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 15, CALLS = 5 };

void gemm(int m, int n, int p, double alpha, const double a[m][p], const double b[p][n], double beta, double c[m][n]);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void *random_matrix(long count) {
  double *matrix = malloc(count * sizeof *matrix);
  for (long at = 0; at < count; at++) matrix[at] = 2 * drand48() - 1;
  return matrix;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double values[ROUNDS]) {
  qsort(values, ROUNDS, sizeof *values, ascending);
  return values[ROUNDS / 2];
}

int main(int count, char **arguments) {
  if (count != 4) return fprintf(stderr, "usage: %s M N P\n", arguments[0]), 2;
  const int m = atoi(arguments[1]), n = atoi(arguments[2]), p = atoi(arguments[3]);
  void *a = random_matrix((long)m * p), *b = random_matrix((long)p * n), *start = random_matrix((long)m * n);
  double *c[2] = {random_matrix((long)m * n), random_matrix((long)m * n)}, seconds[2][ROUNDS], shares[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    for (int is_blas = 0; is_blas < 2; is_blas++) {
      usleep(200000);  // Until the other side's idle threads have stopped spinning.
      seconds[is_blas][round] = INFINITY;
      for (int call = 0; call < CALLS; call++) {
        memcpy(c[is_blas], start, sizeof(double) * m * n);
        const double before = now();
        if (is_blas) cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, p, 1.5, a, p, b, n, 0.5, c[1], n);
        else gemm(m, n, p, 1.5, a, b, 0.5, (void *)c[0]);
        seconds[is_blas][round] = fmin(seconds[is_blas][round], now() - before);
      }
    }
    shares[round] = 100 * seconds[1][round] / seconds[0][round];
  }
  for (long at = 0; at < (long)m * n; at++)
    if (!(fabs(c[0][at] - c[1][at]) <= 1e-13 * p)) return fprintf(stderr, "the results differ at element %ld\n", at), 1;
  const double work = 2e-9 * m * n * p, share = median(shares);
  printf("%d x %d x %d: Loopsmith %.1f GFLOP/s, OpenBLAS (%s, %d threads) %.1f GFLOP/s: %.0f%% (%.0f%% to %.0f%% over %d rounds)\n",
         m, n, p, work / median(seconds[0]), openblas_get_corename(), openblas_get_num_threads(), work / median(seconds[1]),
         share, shares[0], shares[ROUNDS - 1], ROUNDS);
}
