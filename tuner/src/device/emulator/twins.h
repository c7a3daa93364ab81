// Lets a C++ compiler take the text that NVRTC gets: CUDA's words, and a plain twin for each function of the engine's
// ptx.h. The compiler's instrumentation for a thread sanitizer reports every access, to the hooks here.
#include <math.h>
#include <stdlib.h>

#define LOOPSMITH_EMULATED
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("loopsmith_shared")))
#define UNWATCHED __attribute__((no_sanitize("thread")))
#define AT_CALL_SITE UNWATCHED __attribute__((noinline))

// It mirrors `Hooks` in mod.rs.
struct loopsmith_hook_table {
  struct { unsigned x, y, z; } thread, block, grid_size, block_size;
  char *static_shared, *static_shared_end, *dynamic_shared;
  void (*touch)(const volatile void *address, long bytes, int kind, void *site);
  void (*barrier)();
  const unsigned (*(*exchange)(const void *own, long bytes))[8];
  void (*copy_async)(void *to, const void *from, long bytes, void *site);
  void (*commit)();
  void (*await)(long groups_left);
};
extern "C" {
extern char __start_loopsmith_shared[] __attribute__((visibility("hidden")));
extern char __stop_loopsmith_shared[] __attribute__((visibility("hidden")));
// Weak, like the hooks below, so that all modules of a library share one.
__attribute__((weak)) loopsmith_hook_table loopsmith_hooks = {{}, {}, {}, {}, __start_loopsmith_shared, __stop_loopsmith_shared};
}
__attribute__((used, section("loopsmith_shared"))) static char loopsmith_shared_exists;
#define threadIdx loopsmith_hooks.thread
#define blockIdx loopsmith_hooks.block
#define gridDim loopsmith_hooks.grid_size
#define blockDim loopsmith_hooks.block_size
#define loopsmith_shared loopsmith_hooks.dynamic_shared

enum { twin_read, twin_write, twin_atomic, twin_peek };
#define TOUCH(address, bytes, kind) loopsmith_hooks.touch(address, bytes, kind, __builtin_return_address(0))
#define HOOK extern "C" AT_CALL_SITE __attribute__((weak, visibility("hidden"))) void
#define HOOKS(bytes)                                                       \
  HOOK __tsan_read##bytes(void *at) { TOUCH(at, bytes, twin_read); }       \
  HOOK __tsan_write##bytes(void *at) { TOUCH(at, bytes, twin_write); }     \
  HOOK __tsan_unaligned_read##bytes(void *at) { TOUCH(at, -bytes, twin_read); } \
  HOOK __tsan_unaligned_write##bytes(void *at) { TOUCH(at, -bytes, twin_write); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
// A negative size is that of an access that need not be aligned to it.
HOOK __tsan_read_range(void *at, unsigned long bytes) { TOUCH(at, -bytes, twin_read); }
HOOK __tsan_write_range(void *at, unsigned long bytes) { TOUCH(at, -bytes, twin_write); }
HOOK __tsan_init() {}
HOOK __tsan_func_entry(void *) {}
HOOK __tsan_func_exit() {}

template <class To, class From> static To twin_bits(From from) { return __builtin_bit_cast(To, from); }
template <class T> static T __ldg(const T *address) { return *address; }
static float __fmul_rn(float a, float b) { return a * b; }
static double __dmul_rn(double a, double b) { return a * b; }
static float __int_as_float(int bits) { return twin_bits<float>(bits); }
UNWATCHED static void __syncthreads() { loopsmith_hooks.barrier(); }
UNWATCHED static void __syncwarp() { loopsmith_hooks.exchange("", 0); }
UNWATCHED static int twin_lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T> UNWATCHED static T __shfl_xor_sync(unsigned, T own, int distance) {
  const unsigned(*all)[8] = loopsmith_hooks.exchange(&own, sizeof own);
  return *(const T *)all[twin_lane() ^ distance];
}

template <class Fold, class T> AT_CALL_SITE static void loopsmith_atomic(T &total, T part) {
  TOUCH(&total, sizeof total, twin_atomic);
  total = Fold::of(total, part);
}

template <class T> AT_CALL_SITE static T loopsmith_peek(const T &element) {
  return TOUCH(&element, (alignof(T) == sizeof(T) ? 1 : -1) * (long)sizeof(T), twin_peek), element;
}

// Volatile, so that the compiler does not split the access.
template <int N, class T> __attribute__((always_inline)) static inline void loopsmith_move(T &to, const T &from) {
  typedef char Whole __attribute__((vector_size(N * sizeof(T)), may_alias));
  *(volatile Whole *)&to = *(const volatile Whole *)&from;
}

template <int N, class T> AT_CALL_SITE static void loopsmith_copy_async(T &to, const T &from) {
  loopsmith_hooks.copy_async(&to, &from, N * sizeof(T), __builtin_return_address(0));
}
UNWATCHED static void loopsmith_commit() { loopsmith_hooks.commit(); }
template <int Left> UNWATCHED static void loopsmith_await() { loopsmith_hooks.await(Left); }

// The 16-bit formats, by the number of their fraction bits.
template <int Fraction> static float loopsmith_widen(unsigned short bits) {
  const int top = 0x7fff >> Fraction, exponent = bits >> Fraction & top, fraction = bits & ((1 << Fraction) - 1);
  const float size = exponent == top ? (fraction ? NAN : INFINITY)
                                     : ldexp(fraction + (!!exponent << Fraction), exponent + !exponent - top / 2 - Fraction);
  return bits >> 15 ? -size : size;
}
template <int Fraction> static unsigned short loopsmith_narrow(double value) {
  const int top = 0x7fff >> Fraction, exponent = (int)fmax(logb(value), 1 - top / 2);
  const double bits = nearbyint(ldexp(fabs(value), Fraction - exponent)) + ldexp(exponent + top / 2 - 1, Fraction);
  return value != value ? 0x7fff : !!signbit(value) << 15 | (isinf(value) || bits > top << Fraction ? top << Fraction : (int)bits);
}
static unsigned loopsmith_to_tf32(float value) { return value != value ? 0x7fffe000 : (twin_bits<unsigned>(value) + 0x1000) & ~0x1fffu; }

// Each lane names one row of four 8 by 8 matrices, and gets two neighbours of each.
template <bool Transposes, class T> AT_CALL_SITE static void loopsmith_load_matrices(unsigned &first, const T &row) {
  TOUCH(&row, 16, twin_read);
  const unsigned(*rows)[8] = loopsmith_hooks.exchange(&row, 16);
  const int group = twin_lane() / 4, place = twin_lane() % 4;
  for (int matrix = 0; matrix < 4; matrix++)
    for (int half = 0; half < 2; half++) {
      const int across = 2 * place + half;
      ((unsigned short *)&first)[2 * matrix + half] =
          ((const unsigned short *)rows[8 * matrix + (Transposes ? across : group)])[Transposes ? group : across];
    }
}

// With a `Fraction` of 0 the operands are TF32, one in each register.
template <int Fraction>
UNWATCHED static void loopsmith_mma(float &c0, float &c1, float &c2, float &c3, const unsigned &a, const unsigned &b) {
  const unsigned own[] = {a, (&a)[1], (&a)[2], (&a)[3], b, (&b)[1]}, (*all)[8] = loopsmith_hooks.exchange(own, sizeof own);
  float *results[] = {&c0, &c1, &c2, &c3};
  const auto number = [](unsigned word, int half) { return Fraction ? loopsmith_widen<Fraction>(word >> 16 * half) : twin_bits<float>(word); };
  for (int at = 0, row = twin_lane() / 4; at < 4; at++)
    for (int k = 0, column = twin_lane() % 4 * 2 + at % 2; k < 8; k++)
      for (int half = 0; half < (Fraction ? 2 : 1); half++)
        *results[at] += number(all[4 * row + k % 4][at / 2 + k / 4 * 2], half) * number(all[4 * column + k % 4][4 + k / 4], half);
}

UNWATCHED static void loopsmith_mma_double(double &c0, double &c1, double &c2, double &c3, const double &a, const double &b) {
  double *results[] = {&c0, &c1, &c2, &c3};
  for (int half = 0; half < 2; half++) {
    const double own[] = {(&a)[2 * half], (&a)[2 * half + 1], (&b)[half]};
    const unsigned(*all)[8] = loopsmith_hooks.exchange(own, sizeof own);
    for (int at = 0, row = twin_lane() / 4; at < 4; at++)
      for (int k = 0, column = twin_lane() % 4 * 2 + at % 2; k < 4; k++)
        *results[at] = fma(((const double *)all[4 * row + k])[at / 2], ((const double *)all[4 * column + k])[2], *results[at]);
  }
}

template <class... Parameters> struct twin_caller {
  template <class Kernel, class... Done> static void call(Kernel kernel, void **, Done... done) { kernel(done...); }
};
template <class Next, class... Rest> struct twin_caller<Next, Rest...> {
  template <class Kernel, class... Done> static void call(Kernel kernel, void **values, Done... done) {
    twin_caller<Rest...>::call(kernel, values + 1, done..., *(Next *)*values);
  }
};
template <class... Parameters> static void twin_run(void (*kernel)(Parameters...), void **values) {
  twin_caller<Parameters...>::call(kernel, values);
}
template <class... Parameters> static const long *twin_sizes(void (*)(Parameters...)) {
  static const long sizes[] = {(long)sizeof(Parameters)..., 0};
  return sizes;
}
#define LOOPSMITH_TWIN(kernel) [](void **values) { twin_run(kernel, values); }, twin_sizes(kernel)
