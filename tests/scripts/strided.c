// python: split(0, 1, "L1 < 8"); print(hard_loop_bounds(0, 1)) => (1, 7)
// python: tile(0, 1, 6); unroll(0, 3, 0); print(num_statements()) => 2
// python: peel(0, 1, -1); peel(0, 2, 2); print(num_statements()) => 4
// refused python: unroll(0, 1, 2) => would swap
// refused python: unroll_extra(0, 1, 2) => would swap
#define WIDTH 10
void kernel(int n, double a[n + 3][WIDTH + 1]) {
  for (int i = 1; i < n; i += 3)
    for (int j = WIDTH - 1; j >= 0; j--) {
      const double half = 0.5 * a[i][j];
      a[i + 3][j + 1] = half + i;
    }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) kernel(n, DOUBLES((n + 3) * (WIDTH + 1)));
}
