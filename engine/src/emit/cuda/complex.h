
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

/* The rest of complex.h, mostly by Kahan's formulas. Those for `float` compute in `double`. */
#define LOOPSMITH_COMPLEX_FUNCTION(name)                                                                 \
  __device__ inline loopsmith_complex<double> name(loopsmith_complex<double> z);                         \
  __device__ inline loopsmith_complex<float> name##f(loopsmith_complex<float> z) {                       \
    return loopsmith_complex<float>(name(loopsmith_complex<double>(z)));                                 \
  }                                                                                                      \
  __device__ inline loopsmith_complex<double> name(loopsmith_complex<double> z)
__device__ inline loopsmith_complex<double> loopsmith_times_i(loopsmith_complex<double> z) { return {-z.im, z.re}; }
__device__ inline loopsmith_complex<double> loopsmith_over_i(loopsmith_complex<double> z) { return {z.im, -z.re}; }
LOOPSMITH_COMPLEX_FUNCTION(cproj) {
  const double infinity = __int_as_float(0x7f800000);
  return fabs(z.re) == infinity || fabs(z.im) == infinity ? loopsmith_pair(infinity, copysign(0.0, z.im)) : z;
}
LOOPSMITH_COMPLEX_FUNCTION(csqrt) {
  const double large = sqrt(fabs(z.re) / 2 + cabs(z) / 2), small = large == 0 ? 0 : fabs(z.im) / (2 * large);
  return z.re < 0 ? loopsmith_pair(small, copysign(large, z.im)) : loopsmith_pair(large, copysign(small, z.im));
}
LOOPSMITH_COMPLEX_FUNCTION(clog) {
  const double large = fmax(fabs(z.re), fabs(z.im)), small = fmin(fabs(z.re), fabs(z.im));
  const bool is_near_one = large > 0.5 && large < 2;
  return {is_near_one ? log1p((large - 1) * (large + 1) + small * small) / 2 : log(cabs(z)), carg(z)};
}
LOOPSMITH_COMPLEX_FUNCTION(csinh) { return {sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)}; }
LOOPSMITH_COMPLEX_FUNCTION(ccosh) { return {cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)}; }
LOOPSMITH_COMPLEX_FUNCTION(ctanh) {
  if (fabs(z.re) > 22) return {copysign(1.0, z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * fabs(z.re))};
  const double t = tan(z.im), b = 1 + t * t, s = sinh(z.re);
  return loopsmith_pair(b * sqrt(1 + s * s) * s, t) / (1 + b * s * s);
}
LOOPSMITH_COMPLEX_FUNCTION(casin) {
  const loopsmith_complex<double> a = csqrt(loopsmith_pair(1 - z.re, -z.im)), b = csqrt(loopsmith_pair(1 + z.re, z.im));
  return {atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}
LOOPSMITH_COMPLEX_FUNCTION(cacos) {
  const loopsmith_complex<double> a = csqrt(loopsmith_pair(1 - z.re, -z.im)), b = csqrt(loopsmith_pair(1 + z.re, z.im));
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}
LOOPSMITH_COMPLEX_FUNCTION(cacosh) {
  const loopsmith_complex<double> a = csqrt(loopsmith_pair(z.re - 1, z.im)), b = csqrt(loopsmith_pair(z.re + 1, z.im));
  return {asinh(a.re * b.re + a.im * b.im), 2 * atan2(a.im, b.re)};
}
LOOPSMITH_COMPLEX_FUNCTION(catanh) {
  const double x = fabs(z.re), square = z.im * z.im;
  return {copysign(log1p(4 * x / ((1 - x) * (1 - x) + square)) / 4, z.re), atan2(2 * z.im, (1 - x) * (1 + x) - square) / 2};
}
LOOPSMITH_COMPLEX_FUNCTION(csin) { return loopsmith_over_i(csinh(loopsmith_times_i(z))); }
LOOPSMITH_COMPLEX_FUNCTION(ccos) { return ccosh(loopsmith_times_i(z)); }
LOOPSMITH_COMPLEX_FUNCTION(ctan) { return loopsmith_over_i(ctanh(loopsmith_times_i(z))); }
LOOPSMITH_COMPLEX_FUNCTION(casinh) { return loopsmith_times_i(casin(loopsmith_over_i(z))); }
LOOPSMITH_COMPLEX_FUNCTION(catan) { return loopsmith_over_i(catanh(loopsmith_times_i(z))); }
__device__ inline loopsmith_complex<double> cpow(loopsmith_complex<double> z, loopsmith_complex<double> power) {
  return !(bool)z && power.re > 0 ? loopsmith_pair(0.0, 0.0) : cexp(power * clog(z));
}
__device__ inline loopsmith_complex<float> cpowf(loopsmith_complex<float> z, loopsmith_complex<float> power) {
  return loopsmith_complex<float>(cpow(loopsmith_complex<double>(z), loopsmith_complex<double>(power)));
}
