// Calls an export of kernels/sgemm.c on device data, in a stream of its own, with aligned and with odd rows.
#include <stdio.h>

extern "C" cudaError_t sgemm_on_device(long m, long n, long p, const float *a, long lda, const float *b, long ldb, float *c,
                                       long ldc, cudaStream_t);

int main() {
  cudaStream_t stream;
  float *a, *c;
  if (cudaStreamCreate(&stream) || cudaMallocManaged(&a, 4 << 18) || cudaMallocManaged(&c, 4 << 18)) return puts("no GPU"), 1;
  for (const int n : {400, 401}) {
    for (int at = 0; at < n * n; at++) a[at] = at % 7, c[at] = 1;
    cudaError_t error = sgemm_on_device(n, n, n, a, n, a, n, c, n, stream);
    if (error || (error = cudaStreamSynchronize(stream))) return puts(cudaGetErrorString(error)), 1;
    for (int at = 0; at < n * n; at++) {
      float wanted = 1;
      for (int k = 0; k < n; k++) wanted += a[at / n * n + k] * a[k * n + at % n];
      if (c[at] != wanted) return printf("at n=%d element %d is %g, not %g\n", n, at, c[at], wanted), 1;
    }
  }
}
