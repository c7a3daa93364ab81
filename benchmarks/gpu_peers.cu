// What the device can do: cuBLAS at 4096 in GFLOP/s, without TF32, and a copy in GB/s, read and written bytes both.
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECKED(call) \
  if (const int error = (call)) fprintf(stderr, "%s failed with %d\n", #call, error), exit(1)

static const int n = 4096;

// Irregular values, since a GPU multiplies zeros with less power and so at a higher clock.
template <class Real> __global__ void fill(Real *data) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  data[at] = (float)(at * 2654435761u) / 2147483648u - 1;
}

template <class Work> static void report(const char *name, double amount, Work work) {
  cudaEvent_t start, end;
  CHECKED(cudaEventCreate(&start));
  CHECKED(cudaEventCreate(&end));
  float best = 1e30f, milliseconds;
  for (int call = 0; call < 12; call++) {
    CHECKED(cudaEventRecord(start));
    CHECKED(work());
    CHECKED(cudaEventRecord(end));
    CHECKED(cudaEventSynchronize(end));
    CHECKED(cudaEventElapsedTime(&milliseconds, start, end));
    if (milliseconds < best) best = milliseconds;
  }
  printf("%s %.0f\n", name, amount / best / 1e6);
}

template <class Real, class Gemm> static void report_gemm(const char *name, cublasHandle_t blas, Gemm gemm, void *memory) {
  Real *a = (Real *)memory, *b = a + n * n, *c = b + n * n;
  const Real one = 1;
  fill<<<3 * n * n / 256, 256>>>(a);
  report(name, 2.0 * n * n * n, [&] { return gemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &one, c, n); });
}

int main() {
  const size_t bytes = 1 << 30;
  char *memory;
  cublasHandle_t blas;
  CHECKED(cudaMalloc(&memory, 2 * bytes));
  CHECKED(cublasCreate(&blas));
  report_gemm<double>("cublas-dgemm", blas, cublasDgemm, memory);
  report_gemm<float>("cublas-sgemm", blas, cublasSgemm, memory);
  const half *a = (half *)memory;
  const float one = 1;
  fill<<<2 * n * n / 256, 256>>>((half *)memory);
  CHECKED(cudaMemset(memory + bytes, 0, 4 * n * n));
  report("cublas-hgemm", 2.0 * n * n * n, [&] {
    return cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, CUDA_R_16F, n, a + n * n, CUDA_R_16F, n, &one,
                        memory + bytes, CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  });
  report("copy", 2.0 * bytes, [&] { return cudaMemcpyAsync(memory + bytes, memory, bytes, cudaMemcpyDeviceToDevice); });
}
