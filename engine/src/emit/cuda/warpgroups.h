/* In a swizzled tile of 16-bit elements, rows have 64. Of each row's eight pieces, piece p lies at p ^ row % 8. */
template <class T> static __device__ inline T loopsmith_swizzled(T offset) { return offset ^ (offset >> 3 & 56); }

/* loopsmith_mma_strip adds to 16 results in each of two rows of a thread. `tile` starts the right operand's 64 columns
   if the sum runs Down its rows. Otherwise it starts 64 rows, of which the first Skipped terms are left out. */
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <int Fraction, bool Down, int Skipped, class T>
static __device__ inline void loopsmith_mma_strip(float &upper, float &lower, const unsigned &a, const T &tile) {
  /* The address, 1024 bytes from one group of eight rows to the next, and the 128-byte swizzle. */
  const unsigned address = (unsigned)__cvta_generic_to_shared(&tile) + 2 * Skipped;
  const unsigned long descriptor = (address & 0x3ffff) >> 4 | (Down ? 64ul : 1ul) << 16 | 64ul << 32 | 1ul << 62;
#define LOOPSMITH_FOUR(at) "+f"((&upper)[at]), "+f"((&upper)[at + 1]), "+f"((&lower)[at]), "+f"((&lower)[at + 1])
#define LOOPSMITH_WGMMA(types)                                                                                         \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." types " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, "   \
               "%11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, "  \
               "%31}, {%32, %33, %34, %35}, %36, 1, 1, 1, %37;"                                                        \
               : LOOPSMITH_FOUR(0), LOOPSMITH_FOUR(2), LOOPSMITH_FOUR(4), LOOPSMITH_FOUR(6), LOOPSMITH_FOUR(8),        \
                 LOOPSMITH_FOUR(10), LOOPSMITH_FOUR(12), LOOPSMITH_FOUR(14)                                            \
               : "r"(a), "r"((&a)[1]), "r"((&a)[2]), "r"((&a)[3]), "l"(descriptor), "n"((int)Down))
  if (Fraction == 10) LOOPSMITH_WGMMA("f16.f16");
  else LOOPSMITH_WGMMA("bf16.bf16");
}

/* Keeps the compiler from moving any use of the results across this place. */
template <int Count> static __device__ inline void loopsmith_pin(float &first) {
#pragma unroll
  for (int at = 0; at < Count; at++) asm volatile("" : "+f"((&first)[at])::"memory");
}
template <int Count> static __device__ inline void loopsmith_begin_products(float &first) {
  loopsmith_pin<Count>(first);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
static __device__ inline void loopsmith_commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Count> static __device__ inline void loopsmith_await_products(float &first) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  loopsmith_pin<Count>(first);
}
static __device__ inline void loopsmith_show_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#else /* Without sm_90a, and in the emulator, each warp does its part alone. */
template <int Fraction, bool Down, int Skipped, class T>
static __device__ inline void loopsmith_mma_strip(float &upper, float &lower, const unsigned &a, const T &tile) {
  const int line = threadIdx.x % 8, term = threadIdx.x / 8 % 2 * 8;
#pragma unroll
  for (int at = 0; at < 16; at += 4) {
    const int column = 4 * at + threadIdx.x / 16 % 2 * 8;
    unsigned b[4];
    loopsmith_load_matrices<Down>(b[0], (&tile)[loopsmith_swizzled(Down ? (term + line) * 64 + column : (column + line) * 64 + Skipped + term)]);
    loopsmith_mma<Fraction>((&upper)[at], (&upper)[at + 1], (&lower)[at], (&lower)[at + 1], a, b[0]);
    loopsmith_mma<Fraction>((&upper)[at + 2], (&upper)[at + 3], (&lower)[at + 2], (&lower)[at + 3], a, b[2]);
  }
}
template <int Count> static __device__ inline void loopsmith_begin_products(float &) {}
static __device__ inline void loopsmith_commit_products() {}
template <int Count> static __device__ inline void loopsmith_await_products(float &) {}
static __device__ inline void loopsmith_show_tiles() {}
#endif
