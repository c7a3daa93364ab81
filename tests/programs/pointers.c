// Ragged rows, pointers that walk, and a size that a store may overwrite.
void lower_triangle(int n, double **rows, const double *scale) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) rows[i][j] = rows[i][j] * scale[j] + i;
}

void reverse_rows(int n, const float *in, float *out) {
  for (int r = 0; r < n; r++, in += n) {
    float *to = out + r * n + n;
    for (const float *from = in; from != in + n; from++) *--to = *from;
  }
}

void fill(const int *count, int *out) {
  for (int i = 0; i < *count; i++) out[i] = 3;
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    double *rows[45];
    for (int i = 0; i < n; i++) rows[i] = DOUBLES(i + 1);
    lower_triangle(n, rows, DOUBLES(n));
    for (int i = 0; i < n; i++) rows[i] = rows[n - 1];
    lower_triangle(n, rows, DOUBLES(n));
    reverse_rows(n, FLOATS(n * n), FLOATS(n * n));
    int *numbers = INTS(n + 3, 9);
    fill(&n, numbers);
    numbers[0] = n;
    fill(numbers, numbers);
  }
}
