// cpu: [split: j <= k, distribute: j, {vectorize: j, in: S0b}] => vector_size
// cpu: [rename: {i: row}, split: 2 * row < n, {unroll: {j: 2}, in: S0a}] => ls_row
// cuda: [plan: {}] => kernel4(
// cuda: [plan: {graph: 4, stream: 2}] => loopsmith_repeat(0
// cpu: [plan: {}] => vector_size
// refused cpu: [split: j < k, {distribute: j, in: S0b}, order: [S0b, S0a]] => step 3 (order: [S0b, S0a]): S0a(k=1
// refused cpu: [split: j * k < 3] => is not an affine condition
// refused cpu: [split: q < 3] => unknown loop or size `q`
// refused cpu: [rename: {i: j}] => would have two loops `j`
void pivots(int n, double d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        d[i][j] = 0.5 * d[i][j] + 0.25 * (d[i][k] - d[k][j]);
}

#include "../observe.h"
int main(void) { FOR_SIZES(n) pivots(n, DOUBLES(n * n)); }
