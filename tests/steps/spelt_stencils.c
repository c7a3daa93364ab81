/* Stencils as people spell them. Each region is a function, and `normalise` refuses a rewrite that is idle. */
// exact cpu: [{normalise: [parity], in: R0}, {normalise: [copy_back, edges, temporaries], in: R1}, {normalise: [copy_back], in: R2}, {normalise: [copy_back], in: R3}, {normalise: [copy_back, temporaries], in: R4}, {normalise: [edges], in: R5}, {normalise: [temporaries, edges], in: R6}]
// refused cpu: [{normalise: [copy_back], in: R7}] => "copy_back" finds nothing
#include <string.h>
#define NEXT(u, i, j) (0.5f * u[i][j] + 0.125f * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]))
#define INSIDE for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)

void swapped(int steps, int n, float (*u)[n], float (*v)[n]) {
  for (int t = 0; t < steps; t++) {
    INSIDE v[i][j] = NEXT(u, i, j);
    float (*old)[n] = u;
    u = v, v = old;
  }
}

void copied_back(int steps, int n, float u[n][n], float v[n][n]) {
  for (int t = 0; t < steps; t++) {
    INSIDE v[i][j] = NEXT(u, i, j);
    INSIDE u[i][j] = v[i][j];
  }
}

void copied_with_border(int steps, int n, float *u, float *v) {
  for (int t = 1; t <= steps; t++) {
    for (int i = 1; i < n - 1; i++) v[i] = 0.5f * (u[i - 1] + u[i + 1]) + t;
    memcpy(u, v, n * sizeof *u);
  }
}

void copied_first(int steps, int n, float u[n][n], float old[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) old[i][j] = u[i][j];
    INSIDE u[i][j] += 0.25f * NEXT(old, i, j);
  }
}

void wave(int steps, int n, float *before, float *now, float *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) next[i] = now[i] - before[i] + 0.25f * (now[i - 1] + now[i + 1]);
    for (int i = 1; i < n - 1; i++) before[i] = now[i], now[i] = next[i];
  }
}

void clamped_and_periodic(int steps, int n, float u[2][n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        const int up = i > 1 ? i - 2 : 0, down = i < n - 1 ? i + 1 : i, now = t & 1;
        u[1 - now][i][j] = 0.25f * (u[now][up][j] + u[now][down][j] + u[now][i][(j + n - 1) % n] + u[now][i][(j + 1) % n]);
      }
}

void tested(int n, const float *u, float *v) {
  for (int i = 0; i < n; i++) {
    float sum = u[i];
    if (i > 0) sum += u[i - 1];
    if (i + 2 < n) sum += u[i + 2];
    v[i] = i == 0 || i == n - 1 ? -sum : sum;
  }
}

/* The sweep needs what `v` held a step ago. */
void old_values_matter(int steps, int n, float *u, float *v) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) v[i] = 0.5f * (u[i - 1] + v[i + 1]);
    for (int i = 1; i < n - 1; i++) u[i] = v[i];
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(size) {
    const int n = size > 18 ? 4 : size;
    int steps;
    for (steps = 0; steps < 5; steps++) {
      swapped(steps, n, FLOATS(n * n), FLOATS(n * n));
      copied_back(steps, n, FLOATS(n * n), FLOATS(n * n));
      copied_with_border(steps, n, FLOATS(n), FLOATS(n));
      copied_first(steps, n, FLOATS(n * n), FLOATS(n * n));
      wave(steps, n, FLOATS(n), FLOATS(n), FLOATS(n));
      clamped_and_periodic(steps, n, FLOATS(2 * n * n));
      tested(n + steps, FLOATS(n + steps), FLOATS(n + steps));
      old_values_matter(steps, n, FLOATS(n), FLOATS(n));
    }
  }
}
