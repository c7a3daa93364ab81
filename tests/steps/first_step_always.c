// cuda: [plan: {diamond: 8, block: [32]}] => t_tile
/* The first step runs whatever the count, so the statement has two upper bounds and its copies have none. */
void smooth(int first, int steps, int n, double u[2][n]) {
  int t = first;
  do {
    for (int i = 1; i < n; i++) u[1][i] = 0.5 * (u[0][i] + u[0][i - 1]);
    for (int i = 1; i < n; i++) u[0][i] = 0.5 * (u[1][i] + u[1][i - 1]);
    t++;
  } while (t < steps);
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) smooth(2, n, n, (void *)DOUBLES(2 * n));
}
