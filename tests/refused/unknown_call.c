// refused: 6: `rand` may have side effects
#include <stdlib.h>
void scramble(int n, int *a) {
#pragma scop
  for (int i = 0; i < n; i++)
    a[i] ^= rand();
#pragma endscop
}
