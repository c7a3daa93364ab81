// Regions whose subscripts leave gaps, which belong to someone else.
struct item { char tag; double weight; long owner; };

void dense(int n, const double a[n][n], double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) b[i * n + j] += a[j][i];
}

void strided(int n, int step, double *even, const double *x) {
  for (int i = 0; i < n; i++) even[2 * i] = x[i * step];
}

void window(int n, int ld, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i * ld + j] *= 2;
}

void triangle(int n, double a[n][n], const double u[n][n]) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j <= i; j++)
      if (j % 3 != 0) a[i][j] = u[i - 1][j] + u[i + 1][j];
}

void fields(int n, struct item *all) {
  for (int i = 0; i < n; i++) all[i].weight += all[i].tag;
}

void rows(int n, double **a) {
  for (int i = 0; i < n; i += 2)
    for (int j = 0; j < n; j += 2) a[i][j] += 1;
}

#include "ownership.h"
int main(int argc, char **argv) {
  enum { N = 40, LD = 100 };
  double *a = fenced(N * LD), *b = fenced(N * LD);
  PART("dense") dense(N, (void *)a, b);
  PART("strided") {
    OWN_ONLY(a, N * LD, at % 2 == 0 && at < 2 * 900);
    OWN_ONLY(b, N * LD, at % 3 == 0 && at < 3 * 900);
    strided(900, 3, a, b);
    print(a, N * LD), print(b, N * LD);
  }
  PART("window") {
    OWN_ONLY(a, N * LD, at % LD < N);
    window(N, LD, a);
    print(a, N * LD);
  }
  PART("triangle") {
    OWN_ONLY(a, N * N, at / N < N - 1 && at % N <= at / N && at % N % 3 != 0);
    OWN_ONLY(b, N * N, at % N <= at / N + 1 && at % N % 3 != 0);
    triangle(N, (void *)a, (void *)b);
    print(a, N * N), print(b, N * N);
  }
  PART("fields") {
    for (int i = 0; i < N; i++) ((struct item *)a)[i] = (struct item){i, 0.5, 0};
    OWN_ONLY(a, 3 * N, at % 3 != 2);
    fields(N, (struct item *)a);
    for (int i = 0; i < N; i++) print(&a[3 * i + 1], 1);
  }
  PART("rows") {
    double *table[N] = {0};
    for (int i = 0; i < N; i += 2) table[i] = b + (N - 1 - i) * LD;
    OWN_ONLY(b, N * LD, at % 2 == 0 && at % LD < N);
    rows(N, table);
  }
  print(b, N * LD);
}
