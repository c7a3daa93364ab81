/* to[column * to_step + row] = from[row * from_step + column], for elements of 4 or 8 bytes. Each square of vectors is
   transposed by interleaving its halves log2(side) times. The last squares overlap those before them. */
#define LOOPSMITH_LOW_2 0, 2
#define LOOPSMITH_HIGH_2 1, 3
#define LOOPSMITH_LOW_4 0, 4, 1, 5
#define LOOPSMITH_HIGH_4 2, 6, 3, 7
#define LOOPSMITH_LOW_8 0, 8, 1, 9, 2, 10, 3, 11
#define LOOPSMITH_HIGH_8 4, 12, 5, 13, 6, 14, 7, 15
#define LOOPSMITH_LOW_16 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define LOOPSMITH_HIGH_16 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define LOOPSMITH_TRANSPOSE(name, type, side) \
  __attribute__((__noinline__, __unused__)) static void name(void *ls_target, long ls_to_step, const void *ls_source, \
                                                             long ls_from_step, long ls_rows, long ls_columns) { \
    typedef type ls_element __attribute__((__may_alias__, __aligned__(1))); \
    typedef type ls_vector __attribute__((__vector_size__(side * sizeof(type)), __may_alias__, __aligned__(1))); \
    ls_element *ls_to = (ls_element *)ls_target; \
    const ls_element *ls_from = (const ls_element *)ls_source; \
    if (ls_rows < side || ls_columns < side) { \
      for (long ls_row = 0; ls_row < ls_rows; ls_row++) \
        for (long ls_column = 0; ls_column < ls_columns; ls_column++) \
          ls_to[ls_column * ls_to_step + ls_row] = ls_from[ls_row * ls_from_step + ls_column]; \
      return; \
    } \
    for (long ls_down = 0; ls_down < ls_rows; ls_down += side) \
      for (long ls_across = 0; ls_across < ls_columns; ls_across += side) { \
        const long ls_row = loopsmith_min(ls_down, ls_rows - side), ls_column = loopsmith_min(ls_across, ls_columns - side); \
        ls_vector ls_old[side], ls_new[side]; \
        LOOPSMITH_EACH(side) ls_old[ls_at] = *(const ls_vector *)&ls_from[(ls_row + ls_at) * ls_from_step + ls_column]; \
        _Pragma("GCC unroll 4") for (int ls_round = 0; 1 << ls_round < side; ls_round++) { \
          LOOPSMITH_EACH(side / 2) { \
            ls_new[2 * ls_at] = loopsmith_shuffled(ls_old[ls_at], ls_old[ls_at + side / 2], LOOPSMITH_LOW_##side); \
            ls_new[2 * ls_at + 1] = loopsmith_shuffled(ls_old[ls_at], ls_old[ls_at + side / 2], LOOPSMITH_HIGH_##side); \
          } \
          LOOPSMITH_EACH(side) ls_old[ls_at] = ls_new[ls_at]; \
        } \
        LOOPSMITH_EACH(side) *(ls_vector *)&ls_to[(ls_column + ls_at) * ls_to_step + ls_row] = ls_old[ls_at]; \
      } \
  }
#define LOOPSMITH_EACH(count) _Pragma("GCC unroll 16") for (int ls_at = 0; ls_at < count; ls_at++)
#if LOOPSMITH_VECTOR_BYTES == 64
LOOPSMITH_TRANSPOSE(loopsmith_transpose4, float, 16) LOOPSMITH_TRANSPOSE(loopsmith_transpose8, double, 8)
#elif LOOPSMITH_VECTOR_BYTES == 32
LOOPSMITH_TRANSPOSE(loopsmith_transpose4, float, 8) LOOPSMITH_TRANSPOSE(loopsmith_transpose8, double, 4)
#else
LOOPSMITH_TRANSPOSE(loopsmith_transpose4, float, 4) LOOPSMITH_TRANSPOSE(loopsmith_transpose8, double, 2)
#endif
#define loopsmith_transpose(to, to_step, from, from_step, rows, columns) \
  (sizeof(to) == 4 ? loopsmith_transpose4 : loopsmith_transpose8)(&(to), to_step, &(from), from_step, rows, columns)
