/* Whether the caller rounds to nearest and traps no floating exception. Other threads and a GPU know no other mode. */
LOOPSMITH_INLINE int loopsmith_has_usual_arithmetic(void) {
#if defined LOOPSMITH_HARNESS
  return 1; /* The tuner changes the mode, on all threads, to find tolerances. */
#elif defined __x86_64__
  unsigned ls_control;
  __asm__ __volatile__("stmxcsr %0" : "=m"(ls_control));
  return (ls_control & 0x7f80) == 0x1f80;
#elif defined __aarch64__
  unsigned long ls_control;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(ls_control));
  return !(ls_control & 0xc09f00);
#else
  volatile float ls_tiny = 0x1p-40f, ls_above = 1 + ls_tiny, ls_below = 1 - ls_tiny;
  return ls_above == ls_below;
#endif
}

/* The libraries of OpenMP and CUDA change errno, so it is watched before they run and published afterwards. Each thread
   that calls a math function clears its own at the start, and has it collected at the end. */
extern volatile int *loopsmith_errno(void) __asm__("__errno_location");
#define loopsmith_watch_errno() int ls_0errno = *loopsmith_errno()
#define loopsmith_publish_errno() (*loopsmith_errno() = ls_0errno)
#define loopsmith_clear_errno() (*loopsmith_errno() = 0)
#define loopsmith_collect_errno() if (*loopsmith_errno()) __atomic_store_n(&ls_0errno, *loopsmith_errno(), __ATOMIC_RELAXED)

#ifdef _OPENMP
extern int loopsmith_omp_threads(void) __asm__("omp_get_max_threads"), loopsmith_omp_thread(void) __asm__("omp_get_thread_num");
/* The child of a fork has none of OpenMP's threads, and gcc's library would wait for them for ever. */
static int loopsmith_is_forked;
static void loopsmith_note_fork(void) { loopsmith_is_forked = 1; }
extern int loopsmith_at_fork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
__attribute__((__constructor__)) static void loopsmith_watch_forks(void) { loopsmith_at_fork(0, 0, loopsmith_note_fork); }
LOOPSMITH_INLINE int loopsmith_thread_count(void) {
  loopsmith_watch_errno();
  const int ls_count = loopsmith_is_forked ? 1 : loopsmith_omp_threads();
  return loopsmith_publish_errno(), ls_count;
}
LOOPSMITH_INLINE long loopsmith_thread(void) { return loopsmith_omp_thread(); }
extern int loopsmith_team_size(void) __asm__("omp_get_num_threads"), loopsmith_has_neighbours(void) __asm__("omp_in_parallel");
#else
LOOPSMITH_INLINE int loopsmith_thread_count(void) { return 1; }
LOOPSMITH_INLINE long loopsmith_thread(void) { return 0; }
LOOPSMITH_INLINE int loopsmith_team_size(void) { return 1; }
LOOPSMITH_INLINE int loopsmith_has_neighbours(void) { return 0; }
#endif

/* The start of a partial minimum, in a build that may assume that all numbers are finite. */
#if defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__
#define loopsmith_above_all(greatest, ls_other) greatest
#else
#define loopsmith_above_all(greatest, ls_other) ls_other
#endif

#define loopsmith_differs(a, b) __builtin_memcmp(&(a), &(b), sizeof(a))
