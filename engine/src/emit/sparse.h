/* A copy of the bytes that were at some address. */
struct loopsmith_snapshot {
  struct loopsmith_snapshot *ls_next;
  const char *ls_origin;
  long ls_length;
};

/* What an inspector has made of a matrix. The state is 0 before it has run, and -1 if it has given up. */
struct loopsmith_matrix {
  int ls_state;
  long ls_count, ls_lb, ls_ub, ls_width, ls_height, *ls_offsets, *ls_positions, *ls_measured;
  void *ls_columns, *ls_values;
  struct loopsmith_snapshot *ls_snapshots;
};

LOOPSMITH_INLINE void loopsmith_forget(struct loopsmith_matrix *ls_1m) {
  __builtin_free(ls_1m->ls_offsets), __builtin_free(ls_1m->ls_positions), __builtin_free(ls_1m->ls_measured);
  __builtin_free(ls_1m->ls_columns), __builtin_free(ls_1m->ls_values);
  for (struct loopsmith_snapshot *ls_1s; (ls_1s = ls_1m->ls_snapshots); __builtin_free(ls_1s)) ls_1m->ls_snapshots = ls_1s->ls_next;
  __builtin_memset(ls_1m, 0, sizeof *ls_1m);
}

/* Puts a snapshot in front of the others. If memory is short, it drops them all and returns 0. */
LOOPSMITH_INLINE int loopsmith_remember(struct loopsmith_matrix *ls_1m, const void *ls_1origin, long ls_1length) {
  struct loopsmith_snapshot *const ls_1s = (struct loopsmith_snapshot *)__builtin_malloc(sizeof *ls_1s + ls_1length);
  if (!ls_1s) return loopsmith_forget(ls_1m), 0;
  ls_1s->ls_next = ls_1m->ls_snapshots, ls_1s->ls_origin = (const char *)ls_1origin, ls_1s->ls_length = ls_1length;
  __builtin_memcpy(ls_1s + 1, ls_1origin, ls_1length);
  ls_1m->ls_snapshots = ls_1s;
  return 1;
}

/* Whether there are snapshots, and all still hold. None is compared after one has failed, since its array may now be shorter. */
LOOPSMITH_INLINE int loopsmith_is_unchanged(const struct loopsmith_matrix *ls_1m) {
  const long ls_1piece = 1 << 16;
  int ls_1differs = !ls_1m->ls_snapshots;
  for (const struct loopsmith_snapshot *ls_1s = ls_1m->ls_snapshots; ls_1s && !ls_1differs; ls_1s = ls_1s->ls_next) {
#ifdef _OPENMP
#pragma omp parallel for reduction(| : ls_1differs) if (ls_1s->ls_length > 4 * ls_1piece)
#endif
    for (long ls_1at = 0; ls_1at < ls_1s->ls_length; ls_1at += ls_1piece)
      ls_1differs |= __builtin_memcmp(ls_1s->ls_origin + ls_1at, (const char *)(ls_1s + 1) + ls_1at,
                                      loopsmith_min(ls_1piece, ls_1s->ls_length - ls_1at));
  }
  return !ls_1differs;
}

/* Points a field at zeroed elements, or gives up. */
#define LOOPSMITH_MAKE(field, count, type) if (!(ls_1m->field = (type *)__builtin_calloc((count) + 1, sizeof(type)))) return 0

/* Storage that would be nearly all padding is not worth its memory. */
#define LOOPSMITH_REQUIRE_FILLED if ((double)ls_1m->ls_width * ls_1m->ls_height > 32.0 * ls_1m->ls_count + 1e6) return 0

/* Puts an entry in its cell. A second one for that cell is added if `merges` is set, and else the inspector gives up. */
#define LOOPSMITH_STORE(real, cell, value, merges) \
  real *const ls_1cell = (real *)ls_1m->ls_values + (cell); \
  if (!merges && *ls_1cell != 0) return 0; \
  *ls_1cell += value

/* The inspectors. `rows(first, last)` runs over the entries of some rows, with the row in `ls_1row`, the position in
   `ls_1at`, and `column` and `value` as expressions of those. */
#define LOOPSMITH_SURVEY(rows, first, last, column) \
  ls_1m->ls_lb = __LONG_MAX__, ls_1m->ls_ub = -__LONG_MAX__, ls_1m->ls_height = (last) - (first) + 1; \
  for (long ls_1top = (first); ls_1top <= (last); ls_1top++) { \
    const long ls_1before = ls_1m->ls_count; \
    rows(ls_1top, ls_1top) { \
      ls_1m->ls_count++; \
      ls_1m->ls_lb = loopsmith_min(ls_1m->ls_lb, column), ls_1m->ls_ub = loopsmith_max(ls_1m->ls_ub, column); \
    } \
    ls_1m->ls_width = loopsmith_max(ls_1m->ls_width, ls_1m->ls_count - ls_1before); \
  } \
  if (ls_1m->ls_count == 0) return 0

#define LOOPSMITH_COO(rows, first, last) \
  long ls_1next = 0; \
  LOOPSMITH_MAKE(ls_offsets, ls_1m->ls_count, long); \
  LOOPSMITH_MAKE(ls_positions, ls_1m->ls_count, long); \
  rows(first, last) ls_1m->ls_offsets[ls_1next] = ls_1row, ls_1m->ls_positions[ls_1next++] = ls_1at

#define LOOPSMITH_ELL(rows, first, last, column, value, index, real) \
  LOOPSMITH_REQUIRE_FILLED; \
  LOOPSMITH_MAKE(ls_columns, ls_1m->ls_width * ls_1m->ls_height, index); \
  LOOPSMITH_MAKE(ls_values, ls_1m->ls_width * ls_1m->ls_height, real); \
  for (long ls_1top = (first); ls_1top <= (last); ls_1top++) { \
    long ls_1cell = ls_1top - (first), ls_1column = ls_1m->ls_lb; \
    rows(ls_1top, ls_1top) { \
      ((index *)ls_1m->ls_columns)[ls_1cell] = ls_1column = column, ((real *)ls_1m->ls_values)[ls_1cell] = value; \
      ls_1cell += ls_1m->ls_height; \
    } \
    for (; ls_1cell < ls_1m->ls_width * ls_1m->ls_height; ls_1cell += ls_1m->ls_height) \
      ((index *)ls_1m->ls_columns)[ls_1cell] = ls_1column; \
  }

/* `ls_positions` has for each diagonal its number from 1, or 0 if it is empty. */
#define LOOPSMITH_DIA(rows, first, last, column, value, index, real, merges) \
  const long ls_1lowest = ls_1m->ls_lb - (last), ls_1span = ls_1m->ls_ub - ls_1m->ls_lb + ls_1m->ls_height; \
  LOOPSMITH_MAKE(ls_positions, ls_1span, long); \
  LOOPSMITH_MAKE(ls_offsets, loopsmith_min(ls_1span, ls_1m->ls_count), long); \
  rows(first, last) ls_1m->ls_positions[column - ls_1row - ls_1lowest] = 1; \
  ls_1m->ls_width = 0; \
  for (long ls_1d = 0; ls_1d < ls_1span; ls_1d++) \
    if (ls_1m->ls_positions[ls_1d]) \
      ls_1m->ls_offsets[ls_1m->ls_width] = ls_1d + ls_1lowest, ls_1m->ls_positions[ls_1d] = ++ls_1m->ls_width; \
  LOOPSMITH_REQUIRE_FILLED; \
  LOOPSMITH_MAKE(ls_values, ls_1m->ls_width * ls_1m->ls_height, real); \
  rows(first, last) { \
    const long ls_1diagonal = ls_1m->ls_positions[column - ls_1row - ls_1lowest] - 1; \
    LOOPSMITH_STORE(real, ls_1diagonal * ls_1m->ls_height + ls_1row - (first), value, merges); \
  }

/* The first pass counts the blocks and the second fills them. `ls_positions` has for each column of blocks the number,
   from 1, of its latest block. The last column of blocks moves left, so that none hangs over. */
#define LOOPSMITH_BCSR(rows, first, last, column, value, index, real, merges, height, width) \
  const long ls_1span = (ls_1m->ls_ub - ls_1m->ls_lb) / width + 1; \
  if (ls_1m->ls_ub - ls_1m->ls_lb + 1 < width) return 0; \
  LOOPSMITH_MAKE(ls_offsets, ls_1m->ls_height / height + 1, long); \
  LOOPSMITH_MAKE(ls_positions, ls_1span, long); \
  for (int ls_1fills = 0; ls_1fills < 2; ls_1fills++) { \
    if (ls_1fills) { \
      LOOPSMITH_MAKE(ls_columns, ls_1m->ls_count, index); \
      LOOPSMITH_MAKE(ls_values, ls_1m->ls_count * height * width, real); \
      __builtin_memset(ls_1m->ls_positions, 0, ls_1span * sizeof(long)); \
    } \
    ls_1m->ls_count = 0; \
    for (long ls_1top = (first), ls_1band = 0; ls_1top <= (last); ls_1top += height, ls_1band++) { \
      rows(ls_1top, loopsmith_min(ls_1top + height - 1, last)) { \
        const long ls_1which = (column - ls_1m->ls_lb) / width; \
        const long ls_1left = loopsmith_min(ls_1m->ls_lb + ls_1which * width, ls_1m->ls_ub - width + 1); \
        if (ls_1m->ls_positions[ls_1which] <= ls_1m->ls_offsets[ls_1band]) ls_1m->ls_positions[ls_1which] = ++ls_1m->ls_count; \
        const long ls_1block = ls_1m->ls_positions[ls_1which] - 1; \
        if (!ls_1fills) continue; \
        ((index *)ls_1m->ls_columns)[ls_1block] = ls_1left; \
        LOOPSMITH_STORE(real, (ls_1block * height + ls_1row - ls_1top) * width + column - ls_1left, value, merges); \
      } \
      ls_1m->ls_offsets[ls_1band + 1] = ls_1m->ls_count; \
    } \
  }
