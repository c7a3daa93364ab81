// For a kernel's parameter and the type that a space lists for it, whether the one can be passed as the other.

// The size of a number, negative if it is floating; 0 for what may hold numbers of any type, such as a struct.
template <class loopsmith_T> struct loopsmith_number { static constexpr int loopsmith_code = 0; };
template <class loopsmith_T> struct loopsmith_number<const loopsmith_T> : loopsmith_number<loopsmith_T> {};
template <class loopsmith_T, unsigned long loopsmith_n>
struct loopsmith_number<loopsmith_T[loopsmith_n]> : loopsmith_number<loopsmith_T> {};
template <class loopsmith_T, unsigned long loopsmith_n>
struct loopsmith_number<const loopsmith_T[loopsmith_n]> : loopsmith_number<loopsmith_T> {};
#define LOOPSMITH_NUMBER(type, sign) \
  template <> struct loopsmith_number<type> { static constexpr int loopsmith_code = sign(int) sizeof(type); };
#define LOOPSMITH_INTEGERS(type) LOOPSMITH_NUMBER(signed type, +) LOOPSMITH_NUMBER(unsigned type, +)
LOOPSMITH_INTEGERS(short) LOOPSMITH_INTEGERS(int) LOOPSMITH_INTEGERS(long) LOOPSMITH_INTEGERS(long long)
LOOPSMITH_NUMBER(float, -) LOOPSMITH_NUMBER(double, -)

template <class loopsmith_Declared, class loopsmith_Listed> struct loopsmith_pair {
  static constexpr int loopsmith_own = loopsmith_number<loopsmith_Declared>::loopsmith_code;
  static constexpr bool loopsmith_alike = !loopsmith_own || loopsmith_own == loopsmith_number<loopsmith_Listed>::loopsmith_code;
};

template <class loopsmith_Declared, class loopsmith_Listed> struct loopsmith_passing {
  static constexpr bool loopsmith_fits = sizeof(loopsmith_Declared) == sizeof(loopsmith_Listed) &&
                                         loopsmith_pair<loopsmith_Declared, loopsmith_Listed>::loopsmith_alike;
};
template <class loopsmith_Declared, class loopsmith_Listed> struct loopsmith_passing<loopsmith_Declared *, loopsmith_Listed> {
  static constexpr bool loopsmith_fits = false;
};
template <class loopsmith_Declared, class loopsmith_Listed> struct loopsmith_passing<loopsmith_Declared, loopsmith_Listed *> {
  static constexpr bool loopsmith_fits = false;
};
template <class loopsmith_Declared, class loopsmith_Listed> struct loopsmith_passing<loopsmith_Declared *, loopsmith_Listed *> {
  static constexpr bool loopsmith_fits = loopsmith_pair<loopsmith_Declared, loopsmith_Listed>::loopsmith_alike;
};

template <class... loopsmith_All> __host__ __device__ constexpr int loopsmith_count(void (*)(loopsmith_All...)) {
  return sizeof...(loopsmith_All);
}

template <class loopsmith_Listed, class... loopsmith_All>
__host__ __device__ constexpr bool loopsmith_takes(void (*)(loopsmith_All...), unsigned loopsmith_at) {
  const bool loopsmith_each[] = {loopsmith_passing<loopsmith_All, loopsmith_Listed>::loopsmith_fits..., false};
  return loopsmith_at >= sizeof...(loopsmith_All) || loopsmith_each[loopsmith_at];
}
