/* Shuffles, partial vectors and stores that bypass the caches. `place` is a vector in memory. */
#ifdef __clang__
#define loopsmith_shuffled(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define loopsmith_shuffled(a, b, ...) __extension__({ \
  typedef __typeof__((a < b)[0]) ls_0order __attribute__((__vector_size__(sizeof a))); __builtin_shuffle(a, b, (ls_0order){__VA_ARGS__}); })
#endif
#ifdef __cplusplus
#define LOOPSMITH_AUTO auto
#else
#define LOOPSMITH_AUTO __auto_type
#endif
#define loopsmith_permuted(vector, ...) \
  __extension__({ LOOPSMITH_AUTO ls_0from = vector; loopsmith_shuffled(ls_0from, ls_0from, __VA_ARGS__); })

/* The first `count` lanes of `low` and the others of `high`, for vectors of up to 32 bytes. */
#define loopsmith_joined(low, high, count) __extension__({ LOOPSMITH_AUTO ls_0low = low; LOOPSMITH_AUTO ls_0high = high; \
  typedef char ls_0bits __attribute__((__vector_size__(sizeof ls_0low), __may_alias__, __aligned__(1))); \
  const ls_0bits ls_0mask = *(const ls_0bits *)((const char *)loopsmith_ones_then_zeros + 32 - (count) * sizeof ls_0low[0]); \
  (__typeof__(ls_0low))(((ls_0bits)ls_0low & ls_0mask) | ((ls_0bits)ls_0high & ~ls_0mask)); })
static const long loopsmith_ones_then_zeros[8] __attribute__((__aligned__(64), __unused__)) = {-1, -1, -1, -1, 0, 0, 0, 0};

/* The vector, which gcc can then no longer load again in place of keeping it. */
#if defined __x86_64__ && defined __OPTIMIZE__ && !defined __clang__
#define loopsmith_in_register(vector) __extension__({ LOOPSMITH_AUTO ls_0held = vector; \
  if (sizeof ls_0held >= 16 && sizeof ls_0held <= LOOPSMITH_VECTOR_BYTES) __asm__("" : "+v"(ls_0held)); \
  ls_0held; })
#else
#define loopsmith_in_register(vector) (vector)
#endif

/* Only `count` lanes from `first` on are touched, at least one. A load gives zero in the others. */
#define LOOPSMITH_BYTES(vector) union { __typeof__(vector) ls_lanes; loopsmith_line ls_line; } ls_0bytes
#define loopsmith_load_lanes(place, first, count) __extension__({ LOOPSMITH_BYTES(place); \
  loopsmith_load_bytes(&ls_0bytes.ls_line, &(place), sizeof (place)[0], first, count); ls_0bytes.ls_lanes; })
#define loopsmith_store_lanes(place, vector, first, count) __extension__({ LOOPSMITH_BYTES(place) = {vector}; \
  loopsmith_store_bytes(&(place), &ls_0bytes.ls_line, sizeof (place)[0], first, count); })
typedef char loopsmith_line __attribute__((__vector_size__(64)));
#define LOOPSMITH_MOVE(name) __attribute__((__always_inline__)) LOOPSMITH_INLINE \
  void name(void *ls_to, const void *ls_from, long ls_size, long ls_first, long ls_count)
#ifdef __AVX512BW__
#ifdef __clang__
#define LOOPSMITH_MASKED loopsmith_line *
#else
#define LOOPSMITH_MASKED char *
#endif
#define LOOPSMITH_MASK (~0UL >> (64 - ls_size * ls_count) << ls_size * ls_first)
LOOPSMITH_MOVE(loopsmith_load_bytes) {
  *(loopsmith_line *)ls_to = __builtin_ia32_loaddquqi512_mask((LOOPSMITH_MASKED)ls_from, (loopsmith_line){0}, LOOPSMITH_MASK);
}
LOOPSMITH_MOVE(loopsmith_store_bytes) { __builtin_ia32_storedquqi512_mask((LOOPSMITH_MASKED)ls_to, *(const loopsmith_line *)ls_from, LOOPSMITH_MASK); }
#else
LOOPSMITH_MOVE(loopsmith_store_bytes) {
  __builtin_memcpy((char *)ls_to + ls_size * ls_first, (const char *)ls_from + ls_size * ls_first, ls_size * ls_count);
}
LOOPSMITH_MOVE(loopsmith_load_bytes) { loopsmith_store_bytes(__builtin_memset(ls_to, 0, 64), ls_from, ls_size, ls_first, ls_count); }
#endif

#ifdef __AVX512F__
#define LOOPSMITH_VECTOR_BYTES 64
#elif defined __AVX__
#define LOOPSMITH_VECTOR_BYTES 32
#else
#define LOOPSMITH_VECTOR_BYTES 16
#endif
#ifdef __x86_64__
typedef float loopsmith_register __attribute__((__vector_size__(LOOPSMITH_VECTOR_BYTES), __may_alias__));
#ifdef __clang__
#define LOOPSMITH_BYPASS(to, value) __builtin_nontemporal_store(value, (loopsmith_register *)(to))
#elif defined __AVX512F__
#define LOOPSMITH_BYPASS(to, value) __builtin_ia32_movntps512((float *)(to), value)
#elif defined __AVX__
#define LOOPSMITH_BYPASS(to, value) __builtin_ia32_movntps256((float *)(to), value)
#else
#define LOOPSMITH_BYPASS(to, value) __builtin_ia32_movntps((float *)(to), value)
#endif
#define loopsmith_store_past_caches(place, vector) __extension__({ \
  union { __typeof__(place) ls_lanes; loopsmith_register ls_whole; } ls_0value = {vector}; \
  if (sizeof(place) == LOOPSMITH_VECTOR_BYTES && (unsigned long)&(place) % LOOPSMITH_VECTOR_BYTES == 0) \
    LOOPSMITH_BYPASS(&(place), ls_0value.ls_whole); \
  else place = ls_0value.ls_lanes; })
#define loopsmith_finish_stores() __builtin_ia32_sfence()
#else
#define loopsmith_store_past_caches(place, vector) (place = vector)
#define loopsmith_finish_stores()
#endif
#define loopsmith_prefetch(element, locality) __builtin_prefetch(&(element), 0, locality)
