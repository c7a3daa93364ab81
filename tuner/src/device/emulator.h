// Runs CUDA kernels on the CPU. Blocks run one after the other. The threads of a block are fibers, and each runs
// until it reaches a barrier or ends. So a missing barrier shows as a wrong result in at least one of the two orders
// in which the threads can be run. Fresh device memory and shared memory hold NaNs.
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __host__
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("loopsmith_shared")))

extern "C" {
// Set by the tuner: threads and blocks run from the last to the first.
int loopsmith_is_reversed;
extern char __start_loopsmith_shared[] __attribute__((visibility("hidden")));
extern char __stop_loopsmith_shared[] __attribute__((visibility("hidden")));
}
__attribute__((used, section("loopsmith_shared"))) static char loopsmith_shared_exists;

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;

template <class T> static T __ldg(const T *address) { return *address; }
static float __fmul_rn(float a, float b) { return a * b; }
static double __dmul_rn(double a, double b) { return a * b; }
static float __int_as_float(int bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

namespace emulator {
enum { max_threads = 1024, stack_bytes = 1 << 17, fence_bytes = 1 << 16 };

static struct Fiber {
  jmp_buf context;
  char *stack;
  bool has_ended;
} fibers[max_threads], *current;
static jmp_buf scheduler;
static void (*body)(void (*)(), void **), (*kernel)();
static void **arguments;

static void yield() {
  if (!_setjmp(current->context)) _longjmp(scheduler, 1);
}

static void run_kernels() {
  for (;;) {
    body(kernel, arguments);
    current->has_ended = true;
    yield();
  }
}

static void resume(Fiber *fiber) {
  current = fiber;
  if (_setjmp(scheduler)) return;
  if (fiber->stack) _longjmp(fiber->context, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = fiber->stack = (char *)malloc(stack_bytes);
  start.uc_stack.ss_size = stack_bytes;
  makecontext(&start, run_kernels, 0);
  setcontext(&start);
}

static void run_block(int bx, int by, int bz) {
  const int threads = bx * by * bz;
  memset(__start_loopsmith_shared, 0xff, __stop_loopsmith_shared - __start_loopsmith_shared);
  for (int ended = 0; ended == 0;) {
    for (int turn = 0; turn < threads; turn++) {
      const unsigned thread = loopsmith_is_reversed ? threads - 1 - turn : turn;
      threadIdx = {thread % bx, thread / bx % by, thread / bx / by};
      fibers[thread].has_ended = false;
      resume(&fibers[thread]);
      ended += fibers[thread].has_ended;
    }
    if (ended != 0 && ended != threads) {
      fputs("some threads of a block reached a barrier that others did not\n", stderr);
      abort();
    }
  }
}

template <class... Parameters> struct Caller {
  template <class... Done> static void call(void (*function)(), void **, Done... done) { ((void (*)(Done...))function)(done...); }
};
template <class Next, class... Rest> struct Caller<Next, Rest...> {
  template <class... Done> static void call(void (*function)(), void **values, Done... done) {
    Caller<Rest...>::call(function, values + 1, done..., *(Next *)*values);
  }
};

template <class... Parameters>
static int launch(void (*function)(Parameters...), long gx, long gy, long gz, int bx, int by, int bz, void **values) {
  body = Caller<Parameters...>::template call<>, kernel = (void (*)())function, arguments = values;
  gridDim = {(unsigned)gx, (unsigned)gy, (unsigned)gz};
  for (long turn = 0, blocks = gx * gy * gz; turn < blocks; turn++) {
    const long block = loopsmith_is_reversed ? blocks - 1 - turn : turn;
    blockIdx = {(unsigned)(block % gx), (unsigned)(block / gx % gy), (unsigned)(block / gx / gy)};
    run_block(bx, by, bz);
  }
  return 1;
}
}  // namespace emulator

static void __syncthreads() { emulator::yield(); }

// Each allocation ends at a page that faults. Its mapping is recorded just before its first page.
static char *loopsmith_allocate(long bytes) {
  using emulator::fence_bytes;
  const long inside = (bytes + fence_bytes - 1) / fence_bytes * fence_bytes, length = inside + 3 * fence_bytes;
  char *map = (char *)mmap(0, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED) return 0;
  char *first = (char *)(((unsigned long)map + 2 * fence_bytes - 1) / fence_bytes * fence_bytes);
  ((long *)first)[-1] = length, ((char **)first)[-2] = map;
  mprotect(first + inside, fence_bytes, PROT_NONE);
  return (char *)memset(first, 0xff, inside) + inside - bytes;
}

static void loopsmith_release(char *memory) {
  char *first = (char *)((unsigned long)memory / emulator::fence_bytes * emulator::fence_bytes);
  if (memory) munmap(((char **)first)[-2], ((long *)first)[-1]);
}

static int loopsmith_copy(const void *to, const void *from, long width, long rows, long pitch, int) {
  for (long row = 0; row < rows; row++) memcpy((char *)to + row * pitch, (const char *)from + row * pitch, width);
  return 1;
}

#define LOOPSMITH_LAUNCH emulator::launch
static int loopsmith_wait() { return 1; }
static void loopsmith_lost() {}
