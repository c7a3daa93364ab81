// refused: 8: code under an `#if` stands between this loop and its pragma
void f(int n, double *a) {
#ifdef _OPENMP
#pragma omp parallel for
#else
  a[0] = 7;
#endif
  for (int i = 0; i < n; i++) a[i] += i;
}
