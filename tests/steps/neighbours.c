// cpu: [{shift: {loop: p, by: 1}}, fuse: [i, p]]
// cpu: [{shift: {loop: p, by: 1}}, fuse: [i, p], vectorize: {loop: i, width: 4}]
// cpu: [{shift: {loop: p, by: 1}}, fuse: [i, p], tile: {i: 8}, distribute: i]
// refused cpu: [fuse: [i, p]] => S0(i=1) on line 8 writes an element of `b` that S1(p=0) on line 10 then reads
// refused cpu: [fuse: i] => no two of these loops are next to each other
void differences(int n, int m, const double *a, double *b, double *c) {
  for (int i = 0; i < n; i++)
    b[i] = 2 * a[i];
  for (int p = 0; p < m; p++)
    c[p] = b[p + 1] - b[p];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) differences(n, 20, DOUBLES(n), DOUBLES(n + 21), DOUBLES(20));
}
