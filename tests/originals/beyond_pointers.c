// In none of these can a pointer to the harness's memory stand for the array.
void unread(int n, const double *a, double *b) {
  double trace[4096];
  for (int i = 0; i < n; i++) trace[i] = b[i] = 2 * a[i];
}

void whole_reduction(int n, const double a[n][4], double *b) {
  double sums[4] = {0};
#pragma omp parallel for reduction(+ : sums)
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 4; k++) sums[k] += a[i][k];
  b[0] = sums[0] + sums[3];
}

static void fill(int length, double rows[][length], int at) { rows[at][1] = rows[at][0] + at; }
void other_name(int n, double a[n][n]) {
  for (int i = 0; i < n; i++) fill(n, a, i);
}
