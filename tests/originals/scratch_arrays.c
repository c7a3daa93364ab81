// The text writes `window` and `middle`, for which generated code has private copies.
enum { FIELDS = 4 };
void faces(int n, const double q[FIELDS][n + 3], double f[n]) {
  double window[4], middle[FIELDS];
  for (int x = 0; x < n; x++) {
    for (int v = 0; v < FIELDS; v++) {
      for (int s = 0; s < 4; s++) window[s] = q[v][x + s];
      middle[v] = 0.6 * (window[1] + window[2]) - 0.1 * (window[0] + window[3]);
    }
    f[x] = middle[0] * middle[1] + middle[2] * middle[3];
  }
}
