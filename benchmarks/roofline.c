// Prints the operations a second on doubles that all threads reach at best, and then for each size in bytes on the
// command line the bytes a second at which they read that much, over and over.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef double vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
enum { CHAINS = 12, STEPS = 1 << 20, STREAMS = 4 };
// New threads may share a core for a while.
const double SECONDS = 0.3;
volatile double sink;

static double compute(void) {
#pragma omp parallel
  {
    vector chains[CHAINS], factor = (vector){0} + sink;
    for (int at = 0; at < CHAINS; at++) chains[at] = factor + at;
    for (long step = 0; step < STEPS; step++)
#pragma GCC unroll 16
      for (int at = 0; at < CHAINS; at++) chains[at] = chains[at] * factor + 1;
    for (int at = 0; at < CHAINS; at++) chains[0] += chains[at];
    sink = 0 * chains[0][0] * chains[0][sizeof(vector) / sizeof(double) - 1];
  }
  return 2.0 * CHAINS * STEPS * sizeof(vector) / sizeof(double) * omp_get_max_threads();
}

static double read_all(const vector *data, long length) {
  const long passes = 1 + (1 << 20) / (length * STREAMS);
#pragma omp parallel
  for (long pass = 0; pass < passes; pass++) {
    vector sums[STREAMS] = {0};
#pragma omp for schedule(static) nowait
    for (long at = 0; at < length; at++)
#pragma GCC unroll 16
      for (int stream = 0; stream < STREAMS; stream++) sums[stream] += data[stream * length + at];
    for (int stream = 1; stream < STREAMS; stream++) sums[0] += sums[stream];
    sink = sums[0][0] * sums[0][sizeof(vector) / sizeof(double) - 1];
  }
  return (double)passes * length * STREAMS * sizeof(vector);
}

int main(int count, char **sizes) {
  for (int at = 0; at < count; at++) {
    const long length = at ? atol(sizes[at]) / sizeof(vector) / STREAMS + 1 : 1, bytes = length * STREAMS * sizeof(vector);
    vector *data = memset(aligned_alloc(sizeof(vector), bytes), 0, bytes);
    double best = 0;
    for (const double end = omp_get_wtime() + SECONDS; omp_get_wtime() < end;) {
      const double start = omp_get_wtime(), done = at ? read_all(data, length) : compute(), rate = done / (omp_get_wtime() - start);
      best = rate > best ? rate : best;
    }
    printf("%g\n", best);
    free(data);
  }
}
