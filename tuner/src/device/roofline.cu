// The counterparts of the loops in roofline.c. REAL, CHAINS, STEPS and LOADS are defined before this text. The values
// that the kernels store depend on all their work, so the compiler can drop none of it.
struct __align__(16) Quad {
  unsigned a, b, c, d;
};

extern "C" __global__ void compute(REAL *sink, unsigned long long zero) {
  REAL chains[CHAINS], factor = (REAL)(zero * threadIdx.x), sum = 0;
#pragma unroll
  for (int at = 0; at < CHAINS; at++) chains[at] = factor + at;
#pragma unroll 32
  for (int step = 0; step < STEPS; step++)
#pragma unroll
    for (int at = 0; at < CHAINS; at++) chains[at] = chains[at] * factor + 1;
#pragma unroll
  for (int at = 0; at < CHAINS; at++) sum += chains[at];
  if (sum < 0) *sink = sum;
}

// The data is `chunks` runs of LOADS quads for each of a block's THREADS, and the blocks go round and round them.
extern "C" __global__ void read_all(Quad *data, unsigned long long chunks) {
  const Quad *own = data + (unsigned long long)(blockIdx.x % (unsigned)chunks) * LOADS * THREADS + threadIdx.x;
  unsigned sum = 0;
#pragma unroll
  for (int at = 0; at < LOADS; at++) {
    const Quad quad = own[at * THREADS];
    sum ^= quad.a ^ quad.b ^ quad.c ^ quad.d;
  }
  if (sum == 1) data->a = sum;
}
