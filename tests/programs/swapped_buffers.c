// Time loops that swap or rotate their buffers, and callers that go on with the pointers.
#include "../observe.h"

typedef struct { int n; double *now, *next; } Grid;

static void exchange(double **a, double **b) {
  double *own = *a;
  *a = *b, *b = own;
}

double *two(int steps, int n, double *u, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) next[i] = (u[i - 1] + u[i] + u[i + 1]) / 3;
    double *old = u;
    u = next, next = old;
  }
  return u;
}

double three(int steps, int n, double *before, double *now, double *next) {
  double *spare;
  int t = 0;
  do {
    for (int i = 1; i < n; i++) next[i] = now[i] - 0.5 * before[i] + 0.1 * now[i - 1];
    spare = before, before = now, now = next, next = spare;
    t++;
  } while (t < steps);
  return n ? t + before[n - 1] + 2 * now[n - 1] + 4 * next[n - 1] : t;
}

void in_fields(int steps, Grid *grid) {
  for (int t = steps; t > 0; t--) {
    for (int i = 0; i < grid->n; i++) grid->next[i] = 0.5 * grid->now[grid->n - 1 - i] + t;
    exchange(&grid->now, &grid->next);
  }
}

void by_parity(int steps, int n, double *a, double *b) {
  int t = 0;
  while (t < steps) {
    const double *from = t % 2 ? b : a;
    double *to = t % 2 ? a : b, *other = a[0] > 0 ? a : b;
    for (int i = 1; i < n; i++) to[i] = 0.5 * from[i - 1] + other[0];
    t++;
  }
}

void in_a_team(int steps, int n, double *a, double *b) {
#pragma omp parallel
  {
    double *in = a, *out = b;
    for (int t = 0; t < steps; t++) {
#pragma omp for
      for (int i = 0; i < n; i++) out[i] = 0.5 * in[n - 1 - i] + 1;
      double *old = in;
      in = out, out = old;
    }
  }
}

void in_the_callers_team(int steps, int n, double *in, double *out, double *last) {
  int count = 0;
  do {
#pragma omp for
    for (int i = 0; i < n; i++) out[i] = 0.5 * in[n - 1 - i] + count;
    double *old = in;
    in = out, out = old;
    count++;
  } while (count < steps);
#pragma omp critical
  *last += count + in[0];
}

int main(void) {
  FOR_SIZES(n) {
    const int steps = n % 7;
    Grid grid = {n, DOUBLES(n + 1), DOUBLES(n + 1)};
    const double first = two(steps, n, DOUBLES(n + 1), DOUBLES(n + 1))[0];
    const double sum = three(steps + n / 45 * 2, n, DOUBLES(n), DOUBLES(n), DOUBLES(n));
    in_fields(steps, &grid);
    by_parity(steps, n, DOUBLES(n + 1), DOUBLES(n + 1));
    in_a_team(steps, n, DOUBLES(n), DOUBLES(n));
    double *in = DOUBLES(n + 1), *out = DOUBLES(n + 1), *last = DOUBLES(1);
#pragma omp parallel num_threads(3)
    in_the_callers_team(steps, n, in, out, last);
    OBSERVE(first), OBSERVE(sum), OBSERVE(grid.now[0]), OBSERVE(grid.next[0]);
  }
}
