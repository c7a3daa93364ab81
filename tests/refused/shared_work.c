// refused: 3: of OpenMP and OpenACC
void part(int n, int *a) {
#pragma omp for
  for (int i = 0; i < n; i++) a[i]++;
}
