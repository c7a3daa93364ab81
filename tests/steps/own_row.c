// cuda: [tile: {i: 8}, map: {grid: [i_tile], block: {i: 8}}, {tile: {j: 4}, in: S1}, {copy: {array: a, at: j_tile, into: shared}}]
/* Each thread writes its row, and then the whole block copies the rows to shared memory. */
void own_row(int n, float a[n][n], float sums[n]) {
  for (int i = 0; i < n; i++) {
    a[i][0] = i;
    for (int j = 0; j < n; j++) sums[i] += a[i][j];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) own_row(n, FLOATS(n * n), FLOATS(n));
}
