// Subscripts and bounds that come from data, also where the arrays then overlap.
static const float table[4] = {1, 2, 4, 8};

void gather_rows(int n, const int *offsets, const int *columns, const float *x, float *y) {
  for (int row = 0; row < n; row++) {
    float sum = 0;
    for (int at = offsets[row]; at < offsets[row + 1]; at++) sum += x[columns[at]] * table[at & 3] * table[columns[at] % 4];
    y[row] = sum / 16;
  }
}

void count_pairs(int n, const unsigned char pairs[n][2], int *counts) {
  for (int i = 0; i < n; i++) counts[(pairs[i][0] >> 6) * 4 + (pairs[i][1] >> 6)]++;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    int *offsets = INTS(n + 1, 5);
    for (int row = 0; row < n; row++) offsets[row + 1] += offsets[row];
    float *y = FLOATS(n);
    gather_rows(n, offsets, INTS(offsets[n], n), FLOATS(n), y);
    gather_rows(n, offsets, INTS(offsets[n], n), y, y);
    count_pairs(n, BYTES(2 * n), INTS(16, 1));
  }
}
