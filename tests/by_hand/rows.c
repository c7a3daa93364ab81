// The sum of each row, times `scale`. FAULT makes it wrong in one of three ways.
#include "lanes.h"

void rows(int n, float scale, const float *a, float *sums) {
  for (int i = 0; i < n - (FAULT == 1); i++) {
    float part[LANES] = {0};
    for (int j = 0; j < n; j++) part[j % LANES] += a[i * n + j];
    sums[i] = scale * total(part);
  }
  if (FAULT == 2) sums[n] = 0;
  while (FAULT == 3) __asm__ volatile("");
}
