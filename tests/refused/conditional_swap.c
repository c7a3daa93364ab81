// refused: 4: a swap of pointers that is under a test
void f(int steps, int n, double *a, double *b) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) b[i] = a[i] + 1;
    if (b[0] > 0) { double *old = a; a = b; b = old; }
  }
#pragma endscop
}
