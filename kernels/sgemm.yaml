sizes: {m: 1300, n: 1100, p: 1200, lda: 1200, ldb: 1100, ldc: 1100}
