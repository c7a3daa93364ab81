// cpu: [{sparse: {format: csr}}, {parallel: r}] => void loopsmith_product_R0_keep(int)
// cpu: [{sparse: {format: bcsr, block: [3, 2]}}, {parallel: r}]
// cpu: [{sparse: {format: ell}}, {tile: {r: 8}}, {parallel: r_tile}]
// cpu: [{known: n > 1}, {sparse: {format: dia}}]
// exact cpu: [{sparse: {format: coo}, in: R0}, {unroll: {entry: 2}}]
// cuda: [{sparse: {format: coo, segment: 4}, in: R0}, {map: {grid: [entry], block: {entry: 32}, reduce: true}}] => loopsmith_atomic
// cpu: [{sparse: {format: coo, segment: 4}, in: R0}, {parallel: entry}] => #pragma omp atomic
// cpu: [{sparse: {format: coo}, in: R0}, {plan: {tile_inner: 4}}]
// cuda: [{sparse: {format: coo}, in: R0}, {map: {grid: [entry], block: {entry: 64}, reduce: true, segmented: true}}] => = loopsmith_if_last(
// refused cuda: [{sparse: {format: coo}, in: R0}, {map: {grid: [entry], block: {entry: 48}, reduce: true, segmented: true}}] => whole warps
// cuda: [{sparse: {format: csr, lanes: 32}, in: R0}, {distribute: r}, {map: {grid: [r], block: {entry: 32}, reduce: true}}, {copy: {array: y, at: entry_thread, into: registers}}] => loopsmith_across_lanes<loopsmith_fold_sum, 32>
// cuda: [{sparse: {format: bcsr, block: [2, 2]}}, {map: {grid: [r], block: {r: 32}}}]
// cuda: [{sparse: {format: ell}}, {map: {grid: [r], block: {r: 32}}}]
// cuda: [{sparse: {format: dia}}, {map: {grid: [r], block: {r: 32}}}]
// refused cpu: [{sparse: {format: coo}, in: R1}] => cannot be moved away
// refused exact cpu: [sparse: {format: ell}] => --exact
// refused cpu: [{reverse: r}, {sparse: {format: ell}}] => must come before
void product(int n, const int *start, const int *column, const double *value, const double *x, double *y) {
  int r, p;
  for (r = 0; r < n; r++) {
    y[r] *= 0.5;
    for (p = start[r]; p < start[r + 1]; p++) y[r] += value[p] * x[column[p]];
  }
}

void residual(int n, const int *start, const int *column, const double *value, const double *x, double *y) {
  for (int r = 1; r < n; r++) {
    double sum = x[r];
    for (int p = start[r]; p < start[r + 1]; p++) sum -= x[r] * value[p] * x[column[p]];
    y[r] = sum;
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    int *start = INTS(n + 1, 7);
    for (int r = 0; r < n; r++) start[r + 1] += start[r];
    int *column = INTS(start[n], n);
    double *value = DOUBLES(start[n]), *x = DOUBLES(n);
    residual(n, start, column, value, x, DOUBLES(n));
    /* No entry is in the column of the infinity, but padding may be. */
    for (int p = 0; p < start[n] && n > 3; p++) column[p] += column[p] == 1;
    if (n > 3) x[1] = 1 / (x[1] - x[1]);
    product(n, start, column, value, x, DOUBLES(n));
    if (n > 3) x[1] = 0;
    product(n, start, column, value, x, x);
  }
}
