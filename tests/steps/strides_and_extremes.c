// cuda: [tile: {i: 64}, map: {grid: [i_tile], block: {i: 32}, reduce: true}, place: {x: shared}] => (float(*)[68])
// cuda: [plan: {}] => loopsmith_atomic<loopsmith_fold_fmax>
// cpu: [plan: {}] => fmaxf
#include <math.h>
void strides_and_extremes(int n, const float *x, const int *bin, float *most, int counts[8]) {
  for (int i = 0; i < n; i++) {
    *most = fmaxf(*most, x[3 * i] - x[3 * i + 3]);
    counts[bin[i] & 7] += i;
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    float *most = FLOATS(1);
    *most = n ? NAN : 0;
    strides_and_extremes(9 * n, FLOATS(27 * n + 1), INTS(9 * n, 100), most, INTS(8, 5));
  }
}
