// refused: 5: `memcpy` between arrays of different types
#include <string.h>
void f(int n, float *a, const int *b) {
#pragma scop
  for (int i = 0; i < n; i++) memcpy(a + i, b + i, sizeof *a);
#pragma endscop
}
