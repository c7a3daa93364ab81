// cpu: [parallel: r]
// cpu: [distribute: r]
// cpu: [tile: {r: 4}, copy: {array: last, at: r_tile, into: registers}]
// cpu: [tile: {r: 4}, distribute: r, parallel: r_tile]
// cuda: [tile: {r: 8}, map: {grid: [r_tile], block: {r: 8}}]
/* The scratch row and the scalar are reused by every iteration, and both are read after the region. */
double rotate_rows(int n, double a[n][n], double *row) {
  double last = 7;
  for (int r = 0; r < n; r++) {
    last = a[r][0];
    for (int c = 0; c < n; c++) row[c] = a[r][(c + 1) % n] + last;
    for (int c = 0; c < n; c++) a[r][c] = row[c];
  }
  return last;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) OBSERVE(rotate_rows(n, DOUBLES(n * n), DOUBLES(n)));
}
