/* All that only a GPU can run. The emulator has a plain twin of each. */
#ifndef LOOPSMITH_EMULATED
extern __shared__ __align__(1024) char loopsmith_shared[];

template <class To, class From> static __device__ inline To loopsmith_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
template <int Bytes> struct loopsmith_word { typedef unsigned Type; };
template <> struct loopsmith_word<8> { typedef unsigned long long Type; };

template <class Fold, class T> __device__ inline void loopsmith_atomic(T &total, T part) {
  typedef typename loopsmith_word<sizeof(T)>::Type Word;
  for (Word seen = *(volatile Word *)&total;;) {
    const Word expected = seen, wanted = loopsmith_bits<Word>(Fold::of(loopsmith_bits<T>(seen), part));
    if (wanted == expected || (seen = atomicCAS((Word *)&total, expected, wanted)) == expected) return;
  }
}
struct loopsmith_fold_sum;
#define LOOPSMITH_ATOMIC_SUM(T, As) \
  template <> __device__ inline void loopsmith_atomic<loopsmith_fold_sum, T>(T &total, T part) { atomicAdd((As *)&total, (As)part); }
LOOPSMITH_ATOMIC_SUM(double, double)
LOOPSMITH_ATOMIC_SUM(int, int)
LOOPSMITH_ATOMIC_SUM(unsigned, unsigned)
LOOPSMITH_ATOMIC_SUM(long, unsigned long long)
LOOPSMITH_ATOMIC_SUM(unsigned long, unsigned long long)
/* The instruction takes subnormal numbers for zero. With a part over 2^-100 that cannot change the result. */
template <> __device__ inline void loopsmith_atomic<loopsmith_fold_sum, float>(float &total, float part) {
  struct Exactly { static __device__ float of(float a, float b) { return a + b; } };
  if (fabsf(part) > 0x1p-100f) atomicAdd(&total, part);
  else loopsmith_atomic<Exactly>(total, part);
}

/* A load whose value goes unused if another block is writing it. */
template <class T> static __device__ inline T loopsmith_peek(const T &element) { return element; }

template <int N, class T> static __device__ inline void loopsmith_move(T &to, const T &from) {
  struct alignas(N * sizeof(T)) Whole { T lanes[N]; };
  *(Whole *)&to = *(const Whole *)&from;
}

#if __CUDA_ARCH__ >= 800
template <int N, class T> static __device__ inline void loopsmith_copy_async(T &to, const T &from) {
  const unsigned target = __cvta_generic_to_shared(&to);
  const unsigned long source = __cvta_generic_to_global(&from);
  if (N * sizeof(T) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(source), "n"(N * sizeof(T)) : "memory");
}
static __device__ inline void loopsmith_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Left> static __device__ inline void loopsmith_await() { asm volatile("cp.async.wait_group %0;" ::"n"(Left) : "memory"); }
#else
#define loopsmith_copy_async loopsmith_move
static __device__ inline void loopsmith_commit() {}
template <int Left> static __device__ inline void loopsmith_await() {}
#endif

/* The 16-bit formats go by the number of their fraction bits. */
template <int Fraction> static __device__ inline float loopsmith_widen(unsigned short bits) {
  float value = __uint_as_float((unsigned)bits << 16);
  if (Fraction == 10) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
template <int Fraction> static __device__ inline unsigned short loopsmith_narrow(float value) {
  const unsigned word = __float_as_uint(value);
  unsigned short bits = value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  if (Fraction == 10) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
/* Through a float that is rounded to odd, which a second rounding cannot spoil. */
template <int Fraction> static __device__ inline unsigned short loopsmith_narrow(double value) {
  const float cut = __double2float_rz(value);
  return loopsmith_narrow<Fraction>(__uint_as_float(__float_as_uint(cut) | (cut != value)));
}

static __device__ inline unsigned loopsmith_to_tf32(float value) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

template <bool Transposes, class T> static __device__ inline void loopsmith_load_matrices(unsigned &first, const T &row) {
  unsigned *to = &first;
#define LOOPSMITH_LDMATRIX(how)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"((unsigned)__cvta_generic_to_shared(&row)) : "memory")
  if (Transposes) LOOPSMITH_LDMATRIX(".trans");
  else LOOPSMITH_LDMATRIX("");
}

/* With a Fraction of 0 the operands are TF32. */
template <int Fraction>
static __device__ inline void loopsmith_mma(float &c0, float &c1, float &c2, float &c3, const unsigned &a, const unsigned &b) {
#define LOOPSMITH_MMA(shape)                                                                                   \
  asm volatile("mma.sync.aligned." shape ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "r"(a), "r"((&a)[1]), "r"((&a)[2]), "r"((&a)[3]), "r"(b), "r"((&b)[1]))
  if (Fraction == 10) LOOPSMITH_MMA("m16n8k16.row.col.f32.f16.f16");
  else if (Fraction == 7) LOOPSMITH_MMA("m16n8k16.row.col.f32.bf16.bf16");
  else LOOPSMITH_MMA("m16n8k8.row.col.f32.tf32.tf32");
}

/* The lanes hold the same elements as for TF32. Before sm_90 the instruction is a quarter of this size. */
static __device__ inline void loopsmith_mma_double(double &c0, double &c1, double &c2, double &c3, const double &a, const double &b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3) : "d"(a), "d"((&a)[1]), "d"((&a)[2]), "d"((&a)[3]), "d"(b), "d"((&b)[1]));
#else
#define LOOPSMITH_QUARTER(first, second, at)                                                \
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" \
               : "+d"(first), "+d"(second) : "d"((&a)[at]), "d"((&b)[at / 2]))
  LOOPSMITH_QUARTER(c0, c1, 0);
  LOOPSMITH_QUARTER(c2, c3, 1);
  LOOPSMITH_QUARTER(c0, c1, 2);
  LOOPSMITH_QUARTER(c2, c3, 3);
#endif
}
#endif
