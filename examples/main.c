// Squares a matrix with the tuned matmul, and checks the result.
#include "matmul_tuned.h"
#include <stdio.h>

enum { N = 300 };
static double a[N][N], c[N][N];

int main(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      a[i][j] = i;
  matmul(N, a, a, c);
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      if (c[i][j] != i * (N * (N - 1) / 2))
        return puts("wrong"), 1;
  puts("right");
}
