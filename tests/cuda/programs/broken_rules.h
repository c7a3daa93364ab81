// A caller of the kernel `store` that breaks the rule of the CUDA runtime which its argument names.
#include <stdlib.h>
#include <string.h>

int main(int, char **argv) {
  const auto breaks = [&](const char *rule) { return !strcmp(argv[1], rule); };
  char *host = (char *)calloc(breaks("host") ? 63 : 65, 1), *device;
  cudaStream_t stream;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return 1;
  if (breaks("pools") ? cudaMallocAsync((void **)&device, 64, stream) : cudaMalloc((void **)&device, 64)) return 1;
  if (cudaMemcpy2D(device, 1L << (breaks("pitch") ? 31 : 6), host, 64, 64, 1, cudaMemcpyHostToDevice)) return 1;
  char *target = device + (breaks("kernel") ? 64 : 63);
  void *arguments[] = {&target};
  const dim3 grid(1, breaks("grid") ? 65536 : 1);
  if (cudaLaunchKernel((const void *)store, grid, 1, arguments, (48 << 10) + breaks("shared"), stream)) return 1;
  if (!breaks("order") && cudaStreamSynchronize(stream)) return 1;
  if (cudaMemcpy(host, device, 64 + breaks("device"), cudaMemcpyDeviceToHost)) return 1;
  if (!breaks("leak") && cudaFree(device)) return 1;
  return cudaStreamDestroy(stream) || host[63] != 1;
}
