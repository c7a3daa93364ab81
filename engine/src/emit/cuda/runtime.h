#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#pragma nv_diag_suppress 177, 550

/* The calls that the launchers make. Each returns 0 or a null pointer if it fails, and leaves the cause here. */
static thread_local cudaError_t loopsmith_error;
typedef cudaStream_t loopsmith_stream;
static const int loopsmith_moves_data = 1;

static inline int loopsmith_succeeded(cudaError_t error) {
  if (error != cudaSuccess) loopsmith_error = error, cudaGetLastError();
  return error == cudaSuccess;
}

/* Of the current device; 0 if there is none. */
static inline int loopsmith_attribute(cudaDeviceAttr which) {
  int device = 0, value = 0;
  return loopsmith_succeeded(cudaGetDevice(&device)) && loopsmith_succeeded(cudaDeviceGetAttribute(&value, which, device)) ? value : 0;
}

/* Only a device with memory pools can allocate and free in the order of a stream. */
static inline char *loopsmith_allocate(long bytes, cudaStream_t stream) {
  void *memory = 0;
  const int has_pools = loopsmith_attribute(cudaDevAttrMemoryPoolsSupported);
  return loopsmith_succeeded(has_pools ? cudaMallocAsync(&memory, bytes, stream) : cudaMalloc(&memory, bytes)) ? (char *)memory : 0;
}

static inline void loopsmith_release(char *memory, cudaStream_t stream) {
  if (!memory) return;
  if (loopsmith_attribute(cudaDevAttrMemoryPoolsSupported)) loopsmith_succeeded(cudaFreeAsync(memory, stream));
  else loopsmith_succeeded(cudaStreamSynchronize(stream)), loopsmith_succeeded(cudaFree(memory));
}

/* Copies `rows` runs of `width` bytes, which start `pitch` bytes apart on both sides. */
static inline int loopsmith_copy(const void *to, const void *from, long width, long rows, long pitch, int to_device) {
  const cudaMemcpyKind kind = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  if (rows > 1 && pitch <= loopsmith_attribute(cudaDevAttrMaxPitch))
    return loopsmith_succeeded(cudaMemcpy2D((void *)to, pitch, from, pitch, width, rows, kind));
  for (long row = 0; row < rows; row++)
    if (!loopsmith_succeeded(cudaMemcpy((char *)to + row * pitch, (const char *)from + row * pitch, width, kind))) return 0;
  return 1;
}

/* A kernel gets more than 48 KiB of shared memory only when asked. */
static inline int loopsmith_launch(const void *kernel, dim3 grid, int threads, int shared, cudaStream_t stream, void **arguments) {
  return (shared <= 48 << 10 || loopsmith_succeeded(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared))) &&
         loopsmith_succeeded(cudaLaunchKernel(kernel, grid, threads, arguments, shared, stream));
}
#define LOOPSMITH_SUITS(tests) (tests)
#define LOOPSMITH_LAUNCH(kernel, x, y, z, ...) loopsmith_launch((const void *)kernel, dim3(x, y, z), __VA_ARGS__)

/* A stream whose launches make a graph. There is none if the caller is recording `stream` into a graph of its own. */
static inline cudaStream_t loopsmith_record(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  cudaStream_t recording;
  if (!loopsmith_succeeded(cudaStreamIsCapturing(stream, &status)) || status != cudaStreamCaptureStatusNone) return 0;
  if (!loopsmith_succeeded(cudaStreamCreateWithFlags(&recording, cudaStreamNonBlocking))) return 0;
  if (loopsmith_succeeded(cudaStreamBeginCapture(recording, cudaStreamCaptureModeRelaxed))) return recording;
  return loopsmith_succeeded(cudaStreamDestroy(recording)), (cudaStream_t)0;
}

static inline int loopsmith_replay(cudaStream_t recording, long times, cudaStream_t stream) {
  cudaGraph_t graph = 0;
  cudaGraphExec_t runnable = 0;
  int ok = loopsmith_succeeded(cudaStreamEndCapture(recording, &graph)) &&
           loopsmith_succeeded(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  while (ok && times-- > 0) ok = loopsmith_succeeded(cudaGraphLaunch(runnable, stream));
  if (runnable) ok &= loopsmith_succeeded(cudaGraphExecDestroy(runnable));
  if (graph) ok &= loopsmith_succeeded(cudaGraphDestroy(graph));
  return loopsmith_succeeded(cudaStreamDestroy(recording)) && ok;
}

static inline int loopsmith_wait(cudaStream_t stream) { return loopsmith_succeeded(cudaStreamSynchronize(stream)); }

/* Once some results have overwritten their inputs, the original loops can no longer take over. */
static inline void loopsmith_lost(void) {
  fprintf(stderr, "Loopsmith: the GPU failed while results were being copied back: %s\n", cudaGetErrorString(loopsmith_error));
  abort();
}
