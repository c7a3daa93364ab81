// cpu: [{tile: {i: 8}, in: R0}, {copy: {array: w, at: i_tile, fastest: 0}, in: R0}] => if (ls_steps == ls_t + 1) {
// cpu: [{tile: {i: 8}, in: R1}, {copy: {array: w, at: i_tile, fastest: 0}, in: R1}]
// cpu: [{plan: {transpose: 1}, in: R2}] => loopsmith_prefetch(LS_u[
/* Only the last step's `w` is ever seen. */
void same_rows(int steps, int n, double u[n][n], double w[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++) {
      for (int j = 0; j < n; j++)
        w[i][j] = u[i][j] + t;
      for (int j = 0; j < n; j++)
        u[i][j] = 0.5 * w[i][n - 1 - j];
    }
}

/* Each step leaves a row of `w` that no later one overwrites. */
void fewer_rows(int steps, int n, double u[n][n], double w[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = t; i < n; i++) {
      for (int j = 0; j < n; j++)
        w[i][j] = u[i][j] + t;
      for (int j = 0; j < n; j++)
        u[i][j] = 0.5 * w[i][n - 1 - j];
    }
}

/* A recurrence down each column of `u`, through a row of `w`. */
void columns(int n, double u[n][n], double w[n][n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 1; j < n; j++)
      w[i][j] = 0.5 * w[i][j - 1] + u[j][i];
    for (int j = n - 2; j >= 0; j--)
      u[j][i] = 0.5 * u[j + 1][i] + w[i][j];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    same_rows(3, n, DOUBLES(n * n), DOUBLES(n * n));
    columns(n, DOUBLES(n * n), DOUBLES(n * n));
    fewer_rows(3, n, DOUBLES(n * n), DOUBLES(n * n));
  }
}
