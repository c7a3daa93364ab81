/* Waking the other threads takes as long as some thousands of assignments. */
LOOPSMITH_INLINE int loopsmith_threads_for(double ls_work, int ls_threads) { return ls_work < 4000 ? 1 : ls_threads; }

/* A vector with one expression for all its lanes, in the form that each compiler makes one instruction of. */
#define LOOPSMITH_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define LOOPSMITH_ALL_LANES(count) LOOPSMITH_PRAGMA(unroll)
#else
#define LOOPSMITH_ALL_LANES(count) LOOPSMITH_PRAGMA(omp simd simdlen(count))
#endif
#define LOOPSMITH_LANEWISE(vector, count, each, ...) \
  __extension__({ __VA_ARGS__ vector ls_00all; LOOPSMITH_ALL_LANES(count) for (int ls_00lane = 0; ls_00lane < count; ls_00lane++) ls_00all[ls_00lane] = each; ls_00all; })

/* Math functions under names that tell gcc of glibc's vector versions. */
#if defined __x86_64__ && defined __gnu_linux__ && !defined __clang__
#define LOOPSMITH_VECTOR_MATH(name) __asm__(name) __attribute__((__simd__("notinbranch"), __const__))
#else
#define LOOPSMITH_VECTOR_MATH(name) __asm__(name)
#endif
#define LOOPSMITH_UNARY(name) \
  extern double loopsmith_##name(double) LOOPSMITH_VECTOR_MATH(#name); extern float loopsmith_##name##f(float) LOOPSMITH_VECTOR_MATH(#name "f");
LOOPSMITH_UNARY(cos) LOOPSMITH_UNARY(exp) LOOPSMITH_UNARY(log) LOOPSMITH_UNARY(sin)
extern double loopsmith_pow(double, double) LOOPSMITH_VECTOR_MATH("pow");
extern float loopsmith_powf(float, float) LOOPSMITH_VECTOR_MATH("powf");

/* The elements in one thread's part of a buffer: whole cache lines, so that no two threads share one. */
LOOPSMITH_INLINE long loopsmith_share(long ls_size) { return (ls_size + 63) & -64L; }
LOOPSMITH_INLINE void *loopsmith_aligned(void *ls_p) { return (char *)ls_p + (-(unsigned long)ls_p & 63); }

#define LOOPSMITH_PAIR(name, real) LOOPSMITH_INLINE real _Complex name(real ls_real, real ls_imaginary) { \
  real _Complex ls_z = ls_real; __imag__ ls_z = ls_imaginary; return ls_z; }
LOOPSMITH_PAIR(loopsmith_pair, double) LOOPSMITH_PAIR(loopsmith_pairf, float)
