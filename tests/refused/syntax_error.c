// refused: 3:
void clear(int n, int *a) {
  for (int i = 0; i < n; i++) a[i = 0;
}
