/* Convolutions and flat loops as people spell them. Each region is a function. */
// cpu: [{plan: {}, in: R0}] => in_padded
// cpu: [{normalise: [unit_strides, padding], in: R1}, {normalise: [unsigned_tests, partial_sums, padding], in: R2}, {normalise: [written_out], in: R3}, {normalise: [flat_loops], in: R4}, {normalise: [wraps, edges], in: R5}]
// refused exact cpu: [normalise: [padding]] => which `--exact` forbids
#define EACH(i, n) for (int i = 0; i < n; i++)

void padded(int filters, int n, const float *in, const float *w, float *out) {
  EACH(f, filters) EACH(x, n) {
    float sum = 1;
    EACH(c, 2) EACH(s, 3) {
      if (x + s < 1 || x + s > n) continue;
      sum += w[f * 6 + s * 2 + c] * in[c * n + x + s - 1];
    }
    out[f * n + x] = sum < 100 ? sum : 100;
  }
}

void strided(int filters, int n, int taps, int stride, const float *in, const float *w, float *out) {
  EACH(f, filters) EACH(x, n) EACH(s, taps) {
    const int at = x * stride + s - 1;
    if (at >= 0 && at < n) out[f * n + x] += w[f * taps + s] * in[at];
  }
}

void in_parts(int depth, int n, const float in[depth][n], const float w[depth][3], float out[depth][n]) {
  EACH(f, depth) EACH(c, depth) EACH(x, n) {
    float sum = 0;
    EACH(s, 3) if ((unsigned)(x + s - 1) < (unsigned)n) sum += w[f][s] * in[c][x + s - 1];
    out[f][x] += sum;
  }
}

void written_out(int depth, int n, const float in[depth + 1][n + 1], const float w[depth][4], float out[depth][n]) {
  EACH(f, depth) EACH(c, depth) EACH(x, n)
    out[f][x] += w[f][0] * in[c][x] + w[f][1] * in[c][x + 1] + w[f][2] * in[c + 1][x] + w[f][3] * in[c + 1][x + 1];
}

void flat(int m, int n, const float *in, float *out) {
  EACH(at, m * n) {
    const int row = at / n, column = at % n;
    out[at] = column > 0 && row + 1 < m ? in[at - 1] + in[at + n] : in[column * m + row];
  }
}

void ring(int n, const float *in, float *out) {
  EACH(i, n) out[i] = in[((i - 3) % n + n) % n] + in[(i + 2 + n) % n];
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    float *w = FLOATS(18), first = w[0];
    padded(3, n, FLOATS(2 * n), w, FLOATS(3 * n));
    /* The first result has no term with this weight, and so is finite. */
    w[0] = __builtin_inff();
    float *in = FLOATS(2 * n);
    EACH(at, n) in[at] = 1;
    padded(3, n, in, w, FLOATS(3 * n));
    w[0] = first;
    EACH(stride, 3) strided(3, n, 4, stride, FLOATS(n), FLOATS(12), FLOATS(3 * n));
    in_parts(3, n, FLOATS(3 * n), FLOATS(9), FLOATS(3 * n));
    written_out(3, n, FLOATS(4 * (n + 1)), FLOATS(12), FLOATS(3 * n));
    flat(5, n, FLOATS(5 * n), FLOATS(5 * n));
    ring(n, FLOATS(n), FLOATS(n));
  }
}
