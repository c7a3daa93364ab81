// cpu: [{plan: {rows: 2, columns: 1}, in: R0}] => row_after
// exact cpu: [{normalise: [snapshots], in: R1}] => column_before
// refused cpu: [{normalise: [snapshots], in: R2}] => finds nothing
/* With sums that wrap, each step changes its own row and column, as a negative cycle would. */
void closure(int n, unsigned d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) d[i][j] += (d[i][k] | 1) * d[k][j];
}

void by_columns_on_other_ranges(int n, unsigned d[n][n]) {
  for (int k = 2; k < n; k++)
    for (int j = 0; j < n - 50; j++)
      for (int i = 5; i < n; i++) d[i][j] += (d[i][k] | 1) * d[k][j];
}

void triangular(int n, unsigned d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < i; j++) d[i][j] += d[i][k] * d[k][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    closure(3 * n, (void *)INTS(9 * n * n, 9999));
    by_columns_on_other_ranges(3 * n, (void *)INTS(9 * n * n, 9999));
  }
}
