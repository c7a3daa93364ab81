// cpu: [skew: {loop: j, by: i}, tile: {i: 4, j: 8}]
// cpu: [permute: [j, i], reverse: j]
// cpu: [parallel: j]
// cpu: [skew: {loop: j, by: i}, unroll_and_jam: {i: 2}, vectorize: {loop: j, width: 2}, permute: [i_jam]]
// cuda: [tile: {j: 16}, permute: [i, j_tile], map: {grid: [j_tile], block: {j: 16}}]
// refused cpu: [permute: [j, i]] => writes an element of `a` that S0(
// refused cpu: [permute: [j, i], expand: {}] => step 1 (permute
// refused cpu: [unroll: {j: 2}, tile: {i: 4, j: 4}] => step 2 (tile: {i: 4, j: 4})
// refused cpu: [unroll_and_jam: {i: 2}] => but they would swap
// refused cpu: [parallel: i] => the loop `i` would run them at once
// refused cpu: [skew: {loop: j, by: i, factor: -1}, permute: [j, i]] => but they would swap
void shear(int n, float a[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      a[i][j] = 0.5f * a[i - 1][j + 1] + a[i][j];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) shear(n, FLOATS(n * n));
}
