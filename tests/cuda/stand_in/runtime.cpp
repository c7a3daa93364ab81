// A stand-in for the CUDA runtime, to link with what nvcc makes of an export. It compiles against NVIDIA's header, and
// keeps the rules written there. Where the runtime returns an error, so does this, and says so on standard error. Where
// the behaviour is undefined, it ends the program. Host memory is only touched by memcpy, which AddressSanitizer checks.
//
// STAND_IN_TUNE        the `tune` that runs ./kernels.so as the device
// STAND_IN_POOLS       0 for a device without memory pools
// STAND_IN_MAX_PITCH   the largest pitch of a copy, 2^31 - 1 unless it is given
// STAND_IN_FAILS_AT    the number, from 1, of an allocation, upload or launch that fails
//
// The counts go to ./counts.json when the program ends.
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <spawn.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>
#include "requests.h"

struct Launch {
  Request request;
  std::string arguments;
};
struct CUgraph_st { std::vector<Launch> launches; };
struct CUgraphExec_st { std::vector<Launch> launches; };
struct CUstream_st {
  bool is_non_blocking = false;
  // It has work that nothing has waited for. All work is in fact done at once.
  bool is_busy = false;
  CUgraph_st *capture = nullptr;
};

namespace {
struct Kernel {
  std::string name;
  size_t most_shared_bytes = 48 << 10;
};

struct State {
  std::recursive_mutex mutex;
  int requests = -1, answers = -1;
  std::map<const void *, Kernel> kernels;
  std::map<char *, size_t> allocations;
  std::set<CUstream_st *> streams;
  CUstream_st legacy_stream;
  long graphs = 0, fallible_calls = 0;
  std::map<std::string, long> counts;
};

// It is needed before and after the program's own static objects.
State &state() {
  static State *only = new State;
  return *only;
}
#define ONE_AT_A_TIME const std::lock_guard<std::recursive_mutex> lock(state().mutex)

thread_local cudaError_t last_error;

long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
bool has_pools() { return setting("STAND_IN_POOLS", 1); }
size_t max_pitch() { return setting("STAND_IN_MAX_PITCH", 0x7fffffff); }
bool is_to_fail() { return ++state().fallible_calls == setting("STAND_IN_FAILS_AT", 0); }

void require(bool holds, const char *otherwise) {
  if (!holds) fprintf(stderr, "the stand-in found %s\n", otherwise), _exit(1);
}

cudaError_t refuse(cudaError_t error, const char *what) {
  fprintf(stderr, "the stand-in refused %s\n", what);
  state().counts["errors"]++;
  return last_error = error;
}

void start_device() {
  int requests[2], answers[2];
  require(getenv("STAND_IN_TUNE") && !pipe2(requests, O_CLOEXEC) && !pipe2(answers, O_CLOEXEC), "no way to a device");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, answers[1], STDOUT_FILENO);
  const char *words[] = {getenv("STAND_IN_TUNE"), "emulate", "./kernels.so", nullptr};
  pid_t device;
  require(!posix_spawn(&device, words[0], &actions, nullptr, (char **)words, environ), "no `tune`");
  posix_spawn_file_actions_destroy(&actions);
  close(requests[0]), close(answers[1]);
  state().requests = requests[1], state().answers = answers[0];
}

void send(const void *data, long bytes) {
  if (state().requests < 0) start_device();
  require(move_all(write, state().requests, data, bytes), "that the device has stopped");
}
void send(const Request &request) { send(&request, sizeof request); }
void receive(void *data, long bytes) { require(move_all(read, state().answers, data, bytes), "that the device has stopped"); }

CUstream_st &known(cudaStream_t stream) {
  require(!stream || state().streams.count(stream), "a stream that does not exist");
  return stream ? *stream : state().legacy_stream;
}

bool is_on_device(const void *address, size_t bytes) {
  auto after = state().allocations.upper_bound((char *)address);
  if (after == state().allocations.begin()) return false;
  const auto [start, length] = *--after;
  return size_t((char *)address - start) + bytes <= length;
}

cudaError_t allocate(void **memory, size_t bytes) {
  if (bytes > size_t(80) << 30 || is_to_fail()) return refuse(cudaErrorMemoryAllocation, "an allocation");
  send({Request::allocate, nullptr, long(bytes)});
  receive(memory, sizeof *memory);
  if (!*memory) return refuse(cudaErrorMemoryAllocation, "an allocation");
  state().allocations[(char *)*memory] = bytes;
  return cudaSuccess;
}

cudaError_t release(void *memory) {
  if (!memory) return cudaSuccess;
  if (!state().allocations.erase((char *)memory)) return refuse(cudaErrorInvalidValue, "to free what is not allocated");
  return send({Request::release, (char *)memory}), cudaSuccess;
}

void require_idle_streams(const char *otherwise) {
  for (const CUstream_st *stream : state().streams) require(!stream->is_non_blocking || !stream->is_busy, otherwise);
}

cudaError_t copy(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t rows, cudaMemcpyKind kind) {
  const bool to_device = kind == cudaMemcpyHostToDevice;
  require(to_device || kind == cudaMemcpyDeviceToHost, "a kind of copy that it does not have");
  require_idle_streams("a copy that does not wait for the work on a non-blocking stream");
  if (to_device && is_to_fail()) return refuse(cudaErrorUnknown, "a copy");
  std::vector<char> run(width);
  for (size_t row = 0; row < rows && width > 0; row++, to += to_pitch, from += from_pitch) {
    require(is_on_device(to_device ? to : from, width), "a copy outside the device's allocations");
    if (to_device) {
      memcpy(run.data(), from, width);
      send({Request::write, to, long(width)}), send(run.data(), width);
    } else {
      send({Request::read, (char *)from, long(width)}), receive(run.data(), width);
      memcpy(to, run.data(), width);
    }
  }
  state().counts[to_device ? "copies_to_device" : "copies_from_device"]++;
  state().counts[to_device ? "bytes_to_device" : "bytes_from_device"] += width * rows;
  return cudaSuccess;
}

void queue(const Launch &launch, CUstream_st &stream) {
  if (stream.capture) return stream.capture->launches.push_back(launch);
  char done;
  send(launch.request), send(launch.arguments.data(), launch.arguments.size()), receive(&done, 1);
  stream.is_busy = true;
  state().counts["launches"]++;
}

__attribute__((destructor)) void report() {
  ONE_AT_A_TIME;
  require(state().allocations.empty(), "device memory that was never freed");
  require(state().streams.empty() && state().graphs == 0, "a stream or a graph that was never destroyed");
  FILE *file = fopen("counts.json", "w");
  require(file, "no place for its counts");
  fprintf(file, "{\"fallible_calls\": %ld", state().fallible_calls);
  for (const auto &[name, count] : state().counts) fprintf(file, ", \"%s\": %ld", name.c_str(), count);
  fputs("}\n", file), fclose(file);
}
}

extern "C" {
// The program's LOOPSMITH_TRACE.
void stand_in_trace(int is_tuned) {
  ONE_AT_A_TIME;
  state().counts[is_tuned ? "tuned_calls" : "fallbacks"]++;
}

// What nvcc's own host code calls. Only its stubs for <<<…>>> need the last three, and no export uses those.
void **__cudaRegisterFatBinary(void *binary) { return (void **)binary; }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }
void __cudaRegisterFunction(void **, const char *on_host, char *, const char *name, ...) { state().kernels[on_host].name = name; }
void __cudaPopCallConfiguration() { abort(); }
void __cudaGetKernel() { abort(); }
void __cudaLaunchKernel() { abort(); }

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  return last_error = cudaSuccess, error;
}
const char *cudaGetErrorString(cudaError_t) { return "an error of the stand-in"; }
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int) {
  require(which == cudaDevAttrMaxPitch || which == cudaDevAttrMemoryPoolsSupported, "an attribute that it does not have");
  return *value = which == cudaDevAttrMaxPitch ? max_pitch() : has_pools(), cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
  ONE_AT_A_TIME;
  return allocate(memory, bytes);
}

cudaError_t cudaFree(void *memory) {
  ONE_AT_A_TIME;
  require_idle_streams("memory that is freed before the work on a non-blocking stream has ended");
  return release(memory);
}

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream) {
  ONE_AT_A_TIME;
  require(!known(stream).capture, "an allocation in a graph, which it does not have");
  return has_pools() ? allocate(memory, bytes) : refuse(cudaErrorNotSupported, "cudaMallocAsync without memory pools");
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
  ONE_AT_A_TIME;
  require(!known(stream).capture, "memory that is freed in a graph, which it does not have");
  return has_pools() ? release(memory) : refuse(cudaErrorNotSupported, "cudaFreeAsync without memory pools");
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  ONE_AT_A_TIME;
  return copy((char *)to, 0, (const char *)from, 0, bytes, 1, kind);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows, cudaMemcpyKind kind) {
  ONE_AT_A_TIME;
  for (const size_t pitch : {to_pitch, from_pitch})
    if (pitch < width || pitch > max_pitch()) return refuse(cudaErrorInvalidPitchValue, "a pitch below the width or over the limit");
  state().counts["pitched_copies"]++;
  return copy((char *)to, to_pitch, (const char *)from, from_pitch, width, rows, kind);
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute which, int value) {
  ONE_AT_A_TIME;
  require(which == cudaFuncAttributeMaxDynamicSharedMemorySize, "an attribute that it does not have");
  if (!state().kernels.count(kernel)) return refuse(cudaErrorInvalidDeviceFunction, "what is no kernel");
  if (value > 227 << 10) return refuse(cudaErrorInvalidValue, "more shared memory than sm_90 has");
  return state().kernels[kernel].most_shared_bytes = value, cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes, cudaStream_t stream) {
  ONE_AT_A_TIME;
  if (!state().kernels.count(function)) return refuse(cudaErrorInvalidDeviceFunction, "what is no kernel");
  const Kernel &kernel = state().kernels[function];
  const unsigned long threads = 1UL * block.x * block.y * block.z;
  if (!grid.x || !grid.y || !grid.z || grid.x > 0x7fffffff || grid.y > 65535 || grid.z > 65535 || !threads || threads > 1024 || block.z > 64)
    return refuse(cudaErrorInvalidConfiguration, "the shape of a launch");
  if (shared_bytes > kernel.most_shared_bytes) return refuse(cudaErrorInvalidValue, "more shared memory than the kernel was allowed");
  if (is_to_fail()) return refuse(cudaErrorLaunchOutOfResources, "a launch");

  Launch launch = {{Request::describe, nullptr, 0, "", {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, unsigned(shared_bytes)}};
  require(kernel.name.size() < sizeof launch.request.kernel, "a kernel's name too long");
  strcpy(launch.request.kernel, kernel.name.c_str());
  long count;
  send(launch.request), receive(&count, sizeof count);
  for (long at = 0, bytes; at < count; at++) receive(&bytes, sizeof bytes), launch.arguments.append((char *)arguments[at], bytes);
  if (launch.arguments.size() > 4096) return refuse(cudaErrorInvalidValue, "over 4 KiB of arguments");
  launch.request.kind = Request::launch;
  return queue(launch, known(stream)), cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  ONE_AT_A_TIME;
  return state().streams.insert(*stream = new CUstream_st{flags == cudaStreamNonBlocking}), cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  ONE_AT_A_TIME;
  require(stream && !known(stream).capture, "the end of the default stream, or of one that is being captured");
  return state().streams.erase(stream), delete stream, cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  ONE_AT_A_TIME;
  if (known(stream).capture) return refuse(cudaErrorStreamCaptureUnsupported, "to wait for a stream that is being captured");
  return known(stream).is_busy = false, cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
  ONE_AT_A_TIME;
  return *status = known(stream).capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone, cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  ONE_AT_A_TIME;
  if (!stream) return refuse(cudaErrorStreamCaptureUnsupported, "to capture the default stream");
  if (known(stream).capture) return refuse(cudaErrorIllegalState, "to capture a stream twice");
  return stream->capture = new CUgraph_st, state().graphs++, cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  ONE_AT_A_TIME;
  if (!known(stream).capture) return refuse(cudaErrorIllegalState, "to end a capture that has not begun");
  return *graph = stream->capture, stream->capture = nullptr, cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph, unsigned long long) {
  ONE_AT_A_TIME;
  return *runnable = new CUgraphExec_st{graph->launches}, state().graphs++, cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  ONE_AT_A_TIME;
  if (known(stream).capture) return refuse(cudaErrorStreamCaptureUnsupported, "to launch a graph while capturing");
  for (const Launch &launch : runnable->launches) queue(launch, known(stream));
  return state().counts["graph_launches"]++, cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  ONE_AT_A_TIME;
  return delete graph, state().graphs--, cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  ONE_AT_A_TIME;
  return delete runnable, state().graphs--, cudaSuccess;
}
}
