// Regions in which tests or data decide which elements are touched, on arrays that have no others.
typedef struct { int bins; int count[1]; } histogram;
typedef struct { int bins; int count[]; } flexible;

void tail(int blocks, int size, int n, double *a, const double *b) {
  for (int k = 0; k < blocks; k++)
    for (int t = 0; t < size; t++) {
      int i = k * size + t;
      if (i < n) a[i] += b[i];
    }
}

void masked(int n, const _Bool *keep, double *a, const double *b) {
  for (int i = 0; i < n; i++) {
    if (!keep[i]) continue;
    a[i] = 2 * b[i];
  }
}

void positive(int n, const double *x, double *a, const double *b) {
  for (int i = 0; i < n; i++)
    if (x[i] * x[i] > 1) a[i] = b[i] + 0.5;
}

void clamp(int n, const double *least, double *a) {
  for (int k = 0; k < 2; k++)
    for (int i = 0; i < n; i++)
      if (a[i] < least[k]) a[i] = least[k];
}

void scatter(int n, const int *to, double *a) {
  for (int i = 0; i < n; i++) a[to[i]] = i + 0.5;
}

void count(histogram *h, flexible *f, int n, const int *key) {
  for (int i = 0; i < n; i++) h->count[key[i]] += 1, f->count[key[i]] += 2;
}

void planes(int n, const int *used, double ***a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 2; j++)
      for (int k = 0; k < n; k++)
        if (used[i]) a[i][j][k] += 1;
}

#include "ownership.h"
int main(int argc, char **argv) {
  enum { N = 1000, MORE = 3000, ON_PAGE = PAGE / 8 };
  double *a = fenced(N), *b = fenced(N), *x = calloc(MORE, 8);
  int keys[N];
  PART("tail") tail(4, 256, N, a, b);
  PART("masked") {
    _Bool keep[MORE];
    for (int i = 0; i < MORE; i++) keep[i] = i < N && i % 5 != 1;
    OWN_ONLY(a, N, keep[at]);
    OWN_ONLY(b, N, keep[at]);
    masked(MORE, keep, a, b);
    print(a, N), print(b, N);
  }
  PART("positive") {
    positive(MORE, x, 0, b);
    for (int i = 0; i < N; i++) x[i] = i % 3;
    OWN_ONLY(a, N, at % 3 == 2);
    OWN_ONLY(b, N, at % 3 == 2);
    positive(MORE, x, a, b);
    print(a, N), print(b, N);
  }
  PART("clamp") {
    double *pages = fenced(3 * ON_PAGE);
    for (int i = ON_PAGE; i < 2 * ON_PAGE; i++) pages[i] = i;
    mprotect(pages + ON_PAGE, PAGE, PROT_READ);
    clamp(3 * ON_PAGE, (double[]){-3, 0}, pages);
    print(pages, 3 * ON_PAGE);
  }
  PART("scatter") {
    double *pages = fenced(3 * ON_PAGE);
    for (int i = 0; i < 100; i++) keys[i] = i % 2 * 2 * ON_PAGE + 5 * i;
    mprotect(pages + ON_PAGE, PAGE, PROT_NONE);
    scatter(100, keys, pages);
    print(pages, ON_PAGE), print(pages + 2 * ON_PAGE, ON_PAGE);
  }
  PART("count") {
    int *h = calloc(101, sizeof(int)), *f = calloc(101, sizeof(int));
    for (int i = 0; i < N; i++) keys[i] = i * 7 % 100;
    count((histogram *)h, (flexible *)f, N, keys);
    for (int i = 1; i <= 100; i++) printf("%d %d\n", h[i], f[i]);
  }
  PART("planes") {
    double *rows[] = {a, a + 100};
    planes(3, (int[]){0, 1, 0}, (double **[]){0, rows, 0});
  }
  print(a, N);
}
