// What takes the place of the loops of a kernel in kernels/, where OpenBLAS can do its work. See cpu.py.
#include <cblas.h>
#include <unistd.h>

// Its threads spin for a while after they start, and would be in the way of OpenMP's.
__attribute__((constructor)) static void settle(void) { usleep(300000); }

void dpotrf_(const char *, const int *, double *, const int *, int *);

#define FIRST(array) (&(array)[0][0])
#define BLAS(name, array) _Generic(*(array), float: cblas_s##name, double: cblas_d##name)
#define PRODUCT(m, n, p, alpha, a, lda, b, ldb, beta, c, ldc) \
  BLAS(gemm, c)(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, p, alpha, a, lda, b, ldb, beta, c, ldc)
#define SQUARE(a, b, c) PRODUCT(n, n, n, 1, FIRST(a), n, FIRST(b), n, 0, FIRST(c), n)

#define CALL_gemm PRODUCT(m, n, p, alpha, FIRST(a), p, FIRST(b), n, beta, FIRST(c), n);
#define CALL_sgemm PRODUCT(m, n, p, 1, a, lda, b, ldb, 1, c, ldc);
#define CALL_chain SQUARE(a, b, t); SQUARE(t, c, d);
#define CALL_syrk BLAS(syrk, FIRST(c))(CblasRowMajor, CblasLower, CblasNoTrans, n, p, 1, FIRST(a), p, 1, FIRST(c), n);
#define CALL_trsm cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, n, m, 1, FIRST(l), n, FIRST(b), m);
#define CALL_cholesky dpotrf_("U", &n, FIRST(a), &n, &(int){0});
// Small products are fastest with one thread for each.
#define CALL_batched \
  openblas_set_num_threads(1); \
  _Pragma("omp parallel for") for (int s = 0; s < count; s++) SQUARE(a[s], b[s], c[s]);
