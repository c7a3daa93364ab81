// Prints the bytes a second at which all threads read BYTES over and over or, where that is 0, the operations a second
// on the type REAL that they reach at best.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));
enum { CHAINS = 12, STEPS = 1 << 19, STREAMS = 4 };
// New threads may share a core for a while.
const double SECONDS = 0.3;
volatile REAL sink;

static double compute(void) {
#pragma omp parallel
  {
    vector chains[CHAINS], factor = (vector){0} + sink;
    for (int at = 0; at < CHAINS; at++) chains[at] = factor + (REAL)at;
    for (long step = 0; step < STEPS; step++)
#pragma GCC unroll 16
      for (int at = 0; at < CHAINS; at++) chains[at] = chains[at] * factor + 1;
    for (int at = 0; at < CHAINS; at++) chains[0] += chains[at];
    sink = 0 * chains[0][0] * chains[0][sizeof(vector) / sizeof(REAL) - 1];
  }
  return 2.0 * CHAINS * STEPS * sizeof(vector) / sizeof(REAL) * omp_get_max_threads();
}

static long share_start(long length, int thread) { return length * thread / omp_get_num_threads(); }

static double read_all(const vector *data, long length) {
  const long passes = 1 + (1 << 20) / (length * STREAMS);
#pragma omp parallel
  {
    const long start = share_start(length, omp_get_thread_num()), end = share_start(length, omp_get_thread_num() + 1);
    vector sums[STREAMS] = {0};
    for (long pass = 0; pass < passes; pass++)
      for (long at = start; at < end; at++)
#pragma GCC unroll 16
        for (int stream = 0; stream < STREAMS; stream++) sums[stream] += data[stream * length + at];
    const vector sum = sums[0] + sums[1] + sums[2] + sums[3];
    for (unsigned lane = 0; lane < sizeof(vector) / sizeof(REAL); lane++) sink = sum[lane];
  }
  return (double)passes * length * STREAMS * sizeof(vector);
}

int main(void) {
  const long length = BYTES / sizeof(vector) / STREAMS + 1, bytes = length * STREAMS * sizeof(vector);
  vector *data = aligned_alloc(sizeof(vector), bytes);
  if (!data) return 1;
  // Each thread is the first to touch what it reads. Zeros could all be left on one page.
#pragma omp parallel for schedule(static)
  for (long at = 0; at < length; at++)
    for (int stream = 0; stream < STREAMS; stream++) data[stream * length + at] = (vector){0} + 1;
  double best = 0;
  for (const double end = omp_get_wtime() + SECONDS; omp_get_wtime() < end;) {
    const double start = omp_get_wtime(), done = BYTES ? read_all(data, length) : compute(), rate = done / (omp_get_wtime() - start);
    best = rate > best ? rate : best;
  }
  printf("%g\n", best);
}
