/* Addresses from start up to, but without, end, of the argument with some number. */
struct loopsmith_span { unsigned long ls_start, ls_end; int ls_written, ls_argument; };

LOOPSMITH_INLINE struct loopsmith_span loopsmith_span_of(const void *ls_p, long ls_first, long ls_end, int ls_written, int ls_argument) {
  struct loopsmith_span ls_span = {(unsigned long)ls_p + ls_first, (unsigned long)ls_p + ls_end, ls_written, ls_argument};
  return ls_span;
}

/* The quick test for many rows: each argument's rows follow each other in memory, away from those of the others. */
LOOPSMITH_INLINE int loopsmith_lie_in_order(const struct loopsmith_span *ls_spans, long ls_count) {
  struct loopsmith_span ls_whole[32];
  int ls_wholes = 0;
  for (long ls_i = 0; ls_i < ls_count; ls_i++) {
    const struct loopsmith_span ls_next = ls_spans[ls_i];
    if (ls_next.ls_end < ls_next.ls_start) return 0;
    if (ls_wholes && ls_whole[ls_wholes - 1].ls_argument == ls_next.ls_argument && ls_whole[ls_wholes - 1].ls_end <= ls_next.ls_start) {
      ls_whole[ls_wholes - 1].ls_end = ls_next.ls_end;
      ls_whole[ls_wholes - 1].ls_written |= ls_next.ls_written;
    } else if (ls_wholes < 32) {
      ls_whole[ls_wholes++] = ls_next;
    } else {
      return 0;
    }
  }
  for (int ls_i = 0; ls_i < ls_wholes; ls_i++)
    for (int ls_j = 0; ls_j < ls_i; ls_j++)
      if ((ls_whole[ls_i].ls_written || ls_whole[ls_j].ls_written) && ls_whole[ls_i].ls_start < ls_whole[ls_j].ls_end &&
          ls_whole[ls_j].ls_start < ls_whole[ls_i].ls_end) return 0;
  return 1;
}

/* Whether no written span overlaps another span. If some do, they are left sorted. */
LOOPSMITH_INLINE int loopsmith_are_apart(struct loopsmith_span *ls_spans, long ls_count) {
  unsigned long ls_end = 0, ls_written_end = 0;
  if (ls_count > 32 && loopsmith_lie_in_order(ls_spans, ls_count)) return 1;
  for (long ls_gap = ls_count / 2; ls_gap > 0; ls_gap = ls_gap == 2 ? 1 : ls_gap * 5 / 11)
    for (long ls_i = ls_gap; ls_i < ls_count; ls_i++) {
      const struct loopsmith_span ls_next = ls_spans[ls_i];
      long ls_j = ls_i;
      for (; ls_j >= ls_gap && ls_spans[ls_j - ls_gap].ls_start > ls_next.ls_start; ls_j -= ls_gap)
        ls_spans[ls_j] = ls_spans[ls_j - ls_gap];
      ls_spans[ls_j] = ls_next;
    }
  for (long ls_i = 0; ls_i < ls_count; ls_i++) {
    const struct loopsmith_span ls_next = ls_spans[ls_i];
    if (ls_next.ls_start < (ls_next.ls_written ? ls_end : ls_written_end)) return 0;
    if (ls_next.ls_end > ls_end) ls_end = ls_next.ls_end;
    if (ls_next.ls_written && ls_next.ls_end > ls_written_end) ls_written_end = ls_next.ls_end;
  }
  return 1;
}
