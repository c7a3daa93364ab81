// refused: 3: this region is never closed
void clear(int n, int *a) {
#pragma scop
  for (int i = 0; i < n; i++) a[i] = 0;
}
