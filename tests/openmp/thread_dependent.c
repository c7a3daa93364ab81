// What each function computes depends on the threads. Only plain loops inside its constructs may be tuned.
#include <omp.h>

void carried(int n, double a[n][n]) {
  int count = 0;
#pragma omp parallel for firstprivate(count)
  for (int i = 0; i < n; i++) a[i][0] = count++;
}

void partial_sums(int n, double a[n][n]) {
  double sum = 1;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) a[i][1] = sum += 1;
}

void other_operator(int n, double a[n][n]) {
  double product = 3;
#pragma omp parallel for reduction(* : product)
  for (int i = 0; i < n; i++) product += 1;
  a[0][2] = product;
}

void once_for_each_thread(int n, double a[n][n]) {
  int visits = 0;
#pragma omp parallel reduction(+ : visits)
  for (int i = 0; i < n; i++) visits++;
#pragma omp parallel
  {
    double own = 1;
#pragma omp for
    for (int i = 0; i < n; i++) own += 2;
#pragma omp critical
    a[0][3] += own + visits;
  }
#pragma omp parallel
  {
#pragma omp critical
    for (int i = 0; i < n; i++) a[i][4] += 1;
  }
}

void chunks(int n, double a[n][n]) {
  double first;
#pragma omp parallel for schedule(static, 4) private(first)
  for (int i = 0; i < n; i++) {
    if (i % 4 == 0) first = a[i][5];
    a[i][5] += first;
  }
}

void left_behind(int n, double a[n][n]) {
#pragma omp parallel
  {
    int mine = 0;
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) a[i][6] += mine = i;
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) a[i][7] += mine;
  }
}

void unmoved(int n, int at, double a[n][n]) {
#pragma omp parallel for linear(at : 2)
  for (int i = 0; i < n; i++) a[i][8] = at;
}

void walking(int n, const double from[], double a[n][n]) {
#pragma omp parallel for firstprivate(from)
  for (int i = 0; i < n; i++) a[i][16] = *from++;
}

int entries;
void counted(int n, double a[n][n]) {
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < n; i++) a[i][17] += 1;
    entries++;
  }
}

static double kept;
#pragma omp threadprivate(kept)
void persistent(int n, double a[n][n]) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) a[i][9] = kept += 1;
}

static double gain = 2;
static double amplified(double x) { return gain * x; }
void hidden_global(int n, double a[n][n]) {
#pragma omp parallel for default(none) shared(n, a)
  for (int i = 0; i < n; i++)
    for (int j = 10; j < 12; j++) a[i][j] = amplified(a[i][j]);
}

void sections(int n, double a[n][n]) {
#pragma omp parallel sections
  {
    for (int i = 0; i < n; i++) a[i][12] += 1;
#pragma omp section
    for (int i = 0; i < n; i++) a[i][13] += 1;
  }
#pragma omp parallel
  {
#pragma omp single
    for (int i = 0; i < n; i++) a[i][14] += 1;
    const int me = omp_get_thread_num();
    for (int i = 0; i < n; i++) a[me][i] *= 2;
  }
}

static void stamp(int n, double a[n][n], int owner) {
#pragma omp for schedule(static)
  for (int i = 0; i < n; i++) a[i][15] = owner;
}

#include "../observe.h"
int main(void) {
  enum { n = 19 };
  double (*a)[n] = DOUBLES(n * n);
  carried(n, a), partial_sums(n, a), other_operator(n, a), once_for_each_thread(n, a), chunks(n, a);
  left_behind(n, a), unmoved(n, 3, a), persistent(n, a), hidden_global(n, a), sections(n, a);
  walking(n, DOUBLES(n), a);
#pragma omp parallel
  stamp(n, a, omp_get_thread_num());
}
