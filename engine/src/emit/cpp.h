#ifndef LOOPSMITH_CPP
#define LOOPSMITH_CPP
#ifndef _Bool
#define _Bool bool
#endif
template <class ls_A, class ls_B> struct loopsmith_is { static const bool ls_value = false; };
template <class ls_A> struct loopsmith_is<ls_A, ls_A> { static const bool ls_value = true; };
template <class ls_A, class ls_B> struct loopsmith_has_base { static const bool ls_value = __is_base_of(ls_A, ls_B); };

/* C's test of types, which ignores `const` and takes an enum for its integer type. */
template <class ls_T, bool = __is_enum(ls_T)> struct loopsmith_bare { typedef ls_T ls_type; };
template <class ls_T> struct loopsmith_bare<ls_T, true> { typedef __underlying_type(ls_T) ls_type; };
template <class ls_T> struct loopsmith_bare<const ls_T, false> { typedef ls_T ls_type; };
template <class ls_A, class ls_B>
struct loopsmith_is_like : loopsmith_is<typename loopsmith_bare<ls_A>::ls_type, typename loopsmith_bare<ls_B>::ls_type> {};
#define __builtin_types_compatible_p(...) (loopsmith_is_like<__VA_ARGS__>::ls_value)

/* A `std::complex` as C's complex number. */
template <class ls_T, class ls_U> inline ls_T loopsmith_as(ls_U ls_from) {
  ls_T ls_to = 0;
  __builtin_memcpy(&ls_to, &ls_from, sizeof ls_to < sizeof ls_from ? sizeof ls_to : sizeof ls_from);
  return ls_to;
}

/* A private field, by the offset that the end of this file finds. */
template <class ls_T, class ls_C> inline ls_T &loopsmith_field(const ls_C &ls_object, long ls_offset) {
  return *(ls_T *)(void *)((char *)__builtin_addressof(ls_object) + ls_offset);
}
template <class ls_T, class ls_F, class ls_C> inline long loopsmith_offset_of(ls_F ls_C::*ls_member) {
  return loopsmith_is<ls_T, ls_F>::ls_value ? loopsmith_as<long>(ls_member) : -1;
}

/* Pointers to the rows of a vector of vectors, and its lengths if all rows of a level have the same. */
template <int> struct loopsmith_levels {};
template <class ls_T, int ls_N> struct loopsmith_rows {
  ls_T ls_table;
  unsigned long ls_lengths[ls_N];
  bool ls_is_box, ls_is_known[ls_N];
  loopsmith_rows() : ls_table(), ls_lengths(), ls_is_box(true), ls_is_known() {}
  ~loopsmith_rows() { __builtin_free((void *)ls_table); }
  template <class ls_V> __attribute__((__noinline__)) bool ls_collect(const ls_V &ls_all) {
    void **ls_next = (void **)__builtin_malloc((ls_count(ls_all, loopsmith_levels<ls_N>()) + 1) * sizeof(void *));
    if (ls_next) ls_table = (ls_T)ls_fill(ls_all, ls_next, loopsmith_levels<ls_N>());
    return ls_next != 0;
  }
  void ls_measure(int ls_level, unsigned long ls_length) {
    if (ls_is_known[ls_level] && ls_lengths[ls_level] != ls_length) ls_is_box = false;
    ls_lengths[ls_level] = ls_length;
    ls_is_known[ls_level] = true;
  }
  template <class ls_V> unsigned long ls_count(const ls_V &ls_row, loopsmith_levels<1>) {
    ls_measure(ls_N - 1, ls_row.size());
    return 0;
  }
  template <class ls_V, int ls_L> unsigned long ls_count(const ls_V &ls_rows, loopsmith_levels<ls_L>) {
    unsigned long ls_sum = ls_rows.size();
    ls_measure(ls_N - ls_L, ls_sum);
    for (unsigned long ls_at = 0; ls_at < ls_rows.size(); ls_at++) ls_sum += ls_count(ls_rows[ls_at], loopsmith_levels<ls_L - 1>());
    return ls_sum;
  }
  template <class ls_V> void *ls_fill(const ls_V &ls_row, void **&, loopsmith_levels<1>) { return (void *)ls_row.data(); }
  template <class ls_V, int ls_L> void *ls_fill(const ls_V &ls_rows, void **&ls_next, loopsmith_levels<ls_L>) {
    void **const ls_own = ls_next;
    ls_next += ls_rows.size();
    for (unsigned long ls_at = 0; ls_at < ls_rows.size(); ls_at++) ls_own[ls_at] = ls_fill(ls_rows[ls_at], ls_next, loopsmith_levels<ls_L - 1>());
    return ls_own;
  }
};
#endif
