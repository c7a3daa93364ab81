#ifdef _OPENMP
extern int omp_get_max_threads(void), omp_get_thread_num(void);
LOOPSMITH_INLINE int loopsmith_thread_count(void) { return omp_get_max_threads(); }
LOOPSMITH_INLINE long loopsmith_thread(void) { return omp_get_thread_num(); }
#else
LOOPSMITH_INLINE int loopsmith_thread_count(void) { return 1; }
LOOPSMITH_INLINE long loopsmith_thread(void) { return 0; }
#endif

/* The elements in one thread's part of a buffer: whole cache lines, so that no two threads share one. */
LOOPSMITH_INLINE long loopsmith_share(long ls_size) { return (ls_size + 63) & -64L; }
LOOPSMITH_INLINE void *loopsmith_aligned(void *ls_p) { return (char *)ls_p + (-(unsigned long)ls_p & 63); }
