#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#pragma nv_diag_suppress 177, 550

/* The calls that the launchers make. Each returns 0 or a null pointer if it fails. */
static inline int loopsmith_succeeded(cudaError_t error) {
  if (error != cudaSuccess) cudaGetLastError();
  return error == cudaSuccess;
}

static inline char *loopsmith_allocate(long bytes) {
  void *memory = 0;
  return loopsmith_succeeded(cudaMalloc(&memory, bytes)) ? (char *)memory : 0;
}

static inline void loopsmith_release(char *memory) { loopsmith_succeeded(cudaFree(memory)); }

/* Copies `rows` runs of `width` bytes, which start `pitch` bytes apart on both sides. */
static inline int loopsmith_copy(const void *to, const void *from, long width, long rows, long pitch, int to_device) {
  const cudaMemcpyKind kind = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  if (rows == 1 || width == pitch) return loopsmith_succeeded(cudaMemcpy((void *)to, from, width * rows, kind));
  return loopsmith_succeeded(cudaMemcpy2D((void *)to, pitch, from, pitch, width, rows, kind));
}

#define LOOPSMITH_LAUNCH(kernel, gx, gy, gz, bx, by, bz, arguments) \
  loopsmith_succeeded(cudaLaunchKernel((const void *)kernel, dim3(gx, gy, gz), dim3(bx, by, bz), arguments, 0, 0))

static inline int loopsmith_wait(void) { return loopsmith_succeeded(cudaStreamSynchronize(0)); }

/* Once some results have overwritten their inputs, the original loops can no longer take over. */
static inline void loopsmith_lost(void) {
  fputs("Loopsmith: the GPU failed while results were being copied back\n", stderr);
  abort();
}
