// cpu: [plan: {block_side: 16, rows: 2, columns: 1}] => a_packed
// exact cpu: [plan: {block_side: 16, rows: 2, columns: 1}] => row_block
// cpu: [{block: {loop: b, of: i, size: 8, around: i}, in: R0}] => ls_b
// refused cpu: [{block: {loop: b, of: -j, size: 8, around: i}, in: R0}] => they would swap
// refused cpu: [{block: {loop: b, of: i * j, size: 8, around: i}, in: R0}] => is not an affine expression
void eliminate(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      for (int k = 0; k < i && k < j; k++)
        a[i][j] -= a[i][k] * a[k][j];
      if (j < i) a[i][j] /= 64;
    }
}

void table(int n, int t[n][n]) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = i + 1; j < n; j++)
      for (int k = i; k < j; k++)
        t[i][j] = t[i][k] + t[k + 1][j] < t[i][j] ? t[i][k] + t[k + 1][j] : t[i][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) eliminate(n, DOUBLES(n * n)), table(2 * n, INTS(4 * n * n, 999));
}
