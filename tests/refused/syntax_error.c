// refused: 3:38: error: expected ']'
void clear(int n, int *a) {
  for (int i = 0; i < n; i++) a[i = 0;
}
