// refused: 3: the region must start and end in the same block
void clear(int n, int *a) {
#pragma scop
  for (int i = 0; i < n; i++) {
    a[i] = 0;
#pragma endscop
  }
}
