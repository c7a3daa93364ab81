// cpu: [vectorize: {loop: i, width: 2}]
/* The inner loop is the region, and each run of it goes on from where the last one ended. */
void resumes(int n, double *a) {
  int i = 0;
  for (int end = 1; end <= n; end *= 2) {
    while (i < end) a[i++] += end;
    if (end > 8) return;
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) resumes(n, DOUBLES(n));
}
