LOOPSMITH_INLINE int loopsmith_min32(int a, int b) { return a < b ? a : b; }
LOOPSMITH_INLINE int loopsmith_max32(int a, int b) { return a > b ? a : b; }
LOOPSMITH_INLINE int loopsmith_floor32(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }

#define LOOPSMITH_FOLD(name, result) \
  struct loopsmith_fold_##name { template <class T> static __device__ T of(T total, T part) { return result; } };
LOOPSMITH_FOLD(sum, total + part)
LOOPSMITH_FOLD(product, total * part)
LOOPSMITH_FOLD(min, part < total ? part : total)
LOOPSMITH_FOLD(max, total < part ? part : total)
LOOPSMITH_FOLD(fmin, part < total || total != total ? part : total)
LOOPSMITH_FOLD(fmax, total < part || total != total ? part : total)

/* The total of each run of Width lanes. */
template <class Fold, int Width, class T> static __device__ inline T loopsmith_across_lanes(T own) {
#pragma unroll
  for (int distance = Width / 2; distance > 0; distance /= 2) own = Fold::of(own, __shfl_xor_sync(~0u, own, distance));
  return own;
}

/* For the last of each run of lanes with one key, the total of the run. */
template <class Fold, class T> static __device__ inline T loopsmith_across_segment(long key, T own) {
  const int lane = threadIdx.x % 32;
  int is_whole = __shfl_xor_sync(~0u, key, lane ^ loopsmith_max32(lane - 1, 0)) != key || lane == 0;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const int from = lane ^ loopsmith_max32(lane - distance, 0);
    const T earlier = __shfl_xor_sync(~0u, own, from);
    const int was_whole = __shfl_xor_sync(~0u, is_whole, from);
    if (!is_whole) own = Fold::of(earlier, own), is_whole = was_whole;
  }
  return own;
}

/* The key for that last lane, and 0 for the others. */
template <class T> static __device__ inline T loopsmith_if_last(T key) {
  const int lane = threadIdx.x % 32;
  return __shfl_xor_sync(~0u, key, lane ^ loopsmith_min32(lane + 1, 31)) != key || lane == 31 ? key : 0;
}

/* loopsmith_peek for N neighbouring elements in one access. */
template <int N, class T> static __device__ __forceinline__ void loopsmith_peek_into(T &to, const T &from) {
  struct alignas(N * sizeof(T)) Whole { T lanes[N]; };
  *(Whole *)&to = loopsmith_peek(*(const Whole *)&from);
}

/* _Float16 and __bf16, by the number of their fraction bits. */
template <int Fraction> struct loopsmith_half {
  unsigned short bits;
  loopsmith_half() = default;
  __device__ loopsmith_half(float value) : bits(loopsmith_narrow<Fraction>(value)) {}
  template <class T> __device__ loopsmith_half(T value) : bits(loopsmith_narrow<Fraction>((double)value)) {}
  __device__ operator float() const { return loopsmith_widen<Fraction>(bits); }
};

/* The elements of an array from `first` on, as an argument of a kernel. */
template <class T, int Bytes> struct alignas(16) loopsmith_constant {
  T at[Bytes / sizeof(T)];
  long first;
  template <class Offset> __device__ const T &operator[](Offset offset) const { return at[offset - (Offset)first]; }
};
