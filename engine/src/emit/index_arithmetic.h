LOOPSMITH_INLINE long loopsmith_min(long ls_a, long ls_b) { return ls_a < ls_b ? ls_a : ls_b; }
LOOPSMITH_INLINE long loopsmith_max(long ls_a, long ls_b) { return ls_a > ls_b ? ls_a : ls_b; }
LOOPSMITH_INLINE long loopsmith_floor(long ls_a, long ls_b) { return (ls_a < 0 ? ls_a - ls_b + 1 : ls_a) / ls_b; }
LOOPSMITH_INLINE long loopsmith_quotient(long ls_a, long ls_b) { return ls_b ? ls_a / ls_b : 0; }
