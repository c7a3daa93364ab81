// refused: 4: `omp taskloop` is not supported
void part(int n, int *a) {
#pragma omp taskloop
  for (int i = 0; i < n; i++) a[i]++;
}
