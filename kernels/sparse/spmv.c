// The product of a matrix in compressed rows and a vector.
void spmv(int n, const int *start, const int *column, const double *value, const double *x, double *y) {
#pragma omp parallel for
  for (int r = 0; r < n; r++) {
    double sum = 0;
    for (int p = start[r]; p < start[r + 1]; p++) sum += value[p] * x[column[p]];
    y[r] = sum;
  }
}
