// refused: 6: the label `inside`, which a `goto` may lead to
void f(int n, double *a, int i) {
  if (i > 0) goto inside;
#pragma scop
  for (i = 0; i < n; i++) {
  inside:
    a[i] += 1;
  }
#pragma endscop
}
