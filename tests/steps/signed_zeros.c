// exact cpu: [{vectorize: i, in: R0}, {vectorize: {loop: i, width: 4}, in: R1}]
// exact cpu: [plan: {}]
// exact cuda: [plan: {}]
// refused exact cpu: [{parallel: i, in: R0}] => would run them at once
// refused exact cpu: [{reverse: i, in: R1}] => would swap
// exact cpu: [{parallel: i, in: R2}] => omp critical
#include <math.h>

double first_largest(int n, const double *a) {
  double most = -1;
  for (int i = 0; i < n; i++)
    if (a[i] > most) most = a[i];
  return most;
}

double last_least(int n, const double *a) {
  double least = 1;
  for (int i = 0; i < n; i++) least = -a[i] <= least ? -a[i] : least;
  return least;
}

double norm(int n, const double *a) {
  double most = 0;
  for (int i = 0; i < n; i++) most = fmax(most, fabs(a[i]));
  return most;
}

#include "../observe.h"
int main(void) {
  for (int other = 4; other < 70; other += 3) {
    double a[100];
    for (int i = 0; i < 100; i++) a[i] = i == 3 ? 0.0 : i == other ? -0.0 : -5;
    OBSERVE(copysign(1, first_largest(100, a)));
    OBSERVE(copysign(1, last_least(100, a)));
    OBSERVE(norm(100, a));
  }
}
