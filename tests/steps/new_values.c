// cpu: [{scale: {loop: j, by: 3}}, {shift_to: {loop: i, start: 7}}, {normalize: j}, {peel: {loop: j, count: -2}}]
// cpu: [{known: n > 2}, {nonsingular: {loops: [i, j], matrix: [[1, 1], [0, 2, 5]]}}, {cut: {loop: i, first: i < n}}]
// cpu: [{remap: {j: i + j}}, {pragma: {loop: j, text: GCC unroll 4}}] => #pragma GCC unroll 4
// refused cpu: [cut: {loop: i, first: i > 3}] => would swap
// refused cpu: [remap: {j: i}] => not invertible
// refused cpu: [layout: {array: a, at: i, align: 8}] => no earlier step copies
void sweep(int n, double a[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = i; j < n; j++) a[i][j] = 0.5 * (a[i - 1][j] + a[i][j - 1]);
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) sweep(n, DOUBLES(n * n));
}
