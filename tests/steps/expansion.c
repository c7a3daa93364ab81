// cpu: [{expand: {}}, {distribute: j}, {vectorize: j}, {parallel: i}] => LS_value_expanded
// cpu: [{split: j < 5}, {expand: {array: b, align: 4}, in: S0b}, {expand: {}, in: S0a}, {plan: {}}] => LS_b_expanded
// cuda: [{tile: {j: 32}}, {expand: {shared: true}}, {distribute: j}, {map: {grid: [i, j_tile], block: {j: 32}}}] => loopsmith_shared + 0
// cpu: [{copy: {array: c, at: i}}, {layout: {array: c, at: i}}, {copy_loops: {array: c, at: i, back: true, step: {pragma: {loop: d1, text: GCC unroll 3}}}}, {copy_loops: {array: c, at: i, step: {unroll: {d1: 4}}}}] => #pragma GCC unroll 3
// refused cpu: [{expand: {}}, {order: [S0b, S0a]}] => would swap
// refused cpu: [{expand: {array: a}}] => reads this whenever it runs
// refused cpu: [{expand: {}}, {schedule: {}}] => must come before `expand`
// refused cpu: [{copy: {array: c, at: i}}, {copy_loops: {array: c, at: i, step: {unroll: {d1: 4}}}}] => no earlier `layout`
// refused cpu: [{copy: {array: c, at: i}}, {layout: {array: c, at: i}}, {copy_loops: {array: c, at: i, step: {unroll: {j: 4}}}}] => unknown copy loop `j`
// refused cpu: [{copy: {array: c, at: i}}, {layout: {array: c, at: i}}, {copy_loops: {array: c, at: i, step: {reverse: d1}}}] => copy loops take
void update(int n, double c[n][n], const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[i][j] -= b[j] * (j > 0 ? a[j - 1] : i);
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) update(n, DOUBLES(n * n), DOUBLES(n), DOUBLES(n));
}
