// cpu: [{plan: {rows: 2, columns: 1}, in: R0}] => ls_panel
// exact cpu: [{normalise: [row_swaps], in: R1}] => ls_panel
// refused cpu: [{normalise: [row_swaps], in: R2}] => finds nothing
// refused cpu: [{normalise: [row_swaps], in: R3}] => finds nothing
// refused cpu: [{normalise: [row_swaps], in: R4}] => finds nothing
// refused cpu: [{normalise: [row_swaps], in: R5}] => finds nothing
/* Integers, which wrap, make each term count and keep the choice of pivots exact. */
#define SEARCH(first) int p = k; for (int i = first; i < n; i++) if (a[i][k] > a[p][k]) p = i
#define SWAP(first) for (int j = first; j < n; j++) { const unsigned held = a[k][j]; a[k][j] = a[p][j]; a[p][j] = held; }
#define UPDATE(factor) for (int i = k + 1; i < n; i++) for (int j = k + 1; j < n; j++) a[i][j] -= factor * a[k][j]

void plain(int n, unsigned a[n][n]) {
  for (int k = 0; k < n; k++) {
    SEARCH(k + 1);
    SWAP(0);
    for (int i = k + 1; i < n; i++) a[i][k] |= 1;
    UPDATE(a[i][k]);
  }
}

void only_if_needed(int n, unsigned a[n][n], int *order) {
  for (int k = 0; k < n - 1; k++) {
    SEARCH(k);
    if (p != k) {
      SWAP(0);
      order[k] = p;
    }
    for (int i = k + 1; i < n; i++) {
      a[i][k] |= 1;
      for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
    }
  }
}

void multipliers_stay(int n, unsigned a[n][n]) {
  for (int k = 0; k < n; k++) {
    SEARCH(k + 1);
    SWAP(k);
    UPDATE(a[i][k]);
  }
}

void any_row(int n, unsigned a[n][n]) {
  for (int k = 0; k < n; k++) {
    SEARCH(0);
    SWAP(0);
    UPDATE(a[i][k]);
  }
}

void scaled_by_place(int n, unsigned a[n][n], const unsigned *scale) {
  for (int k = 0; k < n; k++) {
    SEARCH(k + 1);
    SWAP(0);
    UPDATE(scale[i] * a[i][k]);
  }
}

void searched_in_the_last_column(int n, unsigned a[n][n]) {
  for (int k = 0; k < n; k++) {
    int p = k;
    for (int i = k + 1; i < n; i++)
      if (a[i][n - 1] > a[p][n - 1]) p = i;
    SWAP(0);
    UPDATE(a[i][k]);
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    plain(3 * n, (void *)INTS(9 * n * n, 9999));
    only_if_needed(3 * n, (void *)INTS(9 * n * n, 9999), INTS(3 * n, 9));
  }
}
