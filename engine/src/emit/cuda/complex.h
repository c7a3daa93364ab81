
/* C's complex numbers, with the textbook product: infinities are not recovered from NaN. */
template <class T> struct loopsmith_complex {
  typedef loopsmith_complex C;
  T re, im;
#ifdef LOOPSMITH_EXACT
  static __device__ T times(T a, T b) { return sizeof(T) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b); }
#else
  static __device__ T times(T a, T b) { return a * b; }
#endif
  loopsmith_complex() = default;
  __device__ loopsmith_complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class U> __device__ explicit loopsmith_complex(loopsmith_complex<U> z) : re((T)z.re), im((T)z.im) {}
  template <class U> __device__ explicit operator U() const { return (U)re; }
  __device__ explicit operator bool() const { return re != 0 || im != 0; }
  __device__ friend C operator-(C a) { return C(-a.re, -a.im); }
  __device__ friend C operator+(C a, C b) { return C(a.re + b.re, a.im + b.im); }
  __device__ friend C operator-(C a, C b) { return C(a.re - b.re, a.im - b.im); }
  __device__ friend C operator*(C a, C b) {
    return C(times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re));
  }
  __device__ friend C operator*(C a, T b) { return C(times(a.re, b), times(a.im, b)); }
  __device__ friend C operator*(T a, C b) { return b * a; }
  __device__ friend C operator/(C a, T b) { return C(a.re / b, a.im / b); }
  __device__ friend C operator/(C a, C b) {
    const T scale = fmax(fabs(b.re), fabs(b.im));
    const C unit = b / scale;
    return a * C(unit.re, -unit.im) / (unit.re * unit.re + unit.im * unit.im) / scale;
  }
  __device__ friend bool operator==(C a, C b) { return a.re == b.re && a.im == b.im; }
  __device__ friend bool operator!=(C a, C b) { return !(a == b); }
};
#define LOOPSMITH_COMPLEX_FUNCTIONS(T, f)                                                                \
  __device__ inline loopsmith_complex<T> loopsmith_pair##f(T re, T im) { return {re, im}; }             \
  __device__ inline T creal##f(loopsmith_complex<T> z) { return z.re; }                                  \
  __device__ inline T cimag##f(loopsmith_complex<T> z) { return z.im; }                                  \
  __device__ inline T cabs##f(loopsmith_complex<T> z) { return hypot##f(z.re, z.im); }                   \
  __device__ inline T carg##f(loopsmith_complex<T> z) { return atan2##f(z.im, z.re); }                   \
  __device__ inline loopsmith_complex<T> conj##f(loopsmith_complex<T> z) { return {z.re, -z.im}; }       \
  __device__ inline loopsmith_complex<T> cexp##f(loopsmith_complex<T> z) {                               \
    return loopsmith_complex<T>(cos##f(z.im), sin##f(z.im)) * exp##f(z.re);                              \
  }
LOOPSMITH_COMPLEX_FUNCTIONS(double, )
LOOPSMITH_COMPLEX_FUNCTIONS(float, f)
