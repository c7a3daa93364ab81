// Included before CUDA host code that copies in, launches and copies out, as PPCG's does. Prints the seconds from the
// last copy to the device to the first copy back.
#include <cuda_runtime.h>
#include <stdio.h>

#include <chrono>

static inline cudaError_t timed_copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  static std::chrono::steady_clock::time_point uploaded;
  static bool is_running;
  cudaDeviceSynchronize();
  if (kind == cudaMemcpyDeviceToHost && is_running)
    printf("kernel-seconds %g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - uploaded).count());
  const cudaError_t error = cudaMemcpy(to, from, bytes, kind);
  cudaDeviceSynchronize();
  is_running = kind == cudaMemcpyHostToDevice, uploaded = std::chrono::steady_clock::now();
  return error;
}
#define cudaMemcpy timed_copy
