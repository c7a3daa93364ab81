// The pointers to rows repeat the length that `u` is declared with.
void insulated(int steps, int n, float u[2][n][n]) {
  for (int t = 0; t < steps; t++) {
    float (*from)[n] = u[t % 2], (*to)[n] = u[(t + 1) % 2];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) to[i][j] = from[i - 1][j] + from[i][j + 1];
    for (int j = 0; j < n; j++) to[0][j] = to[1][j], to[n - 1][j] = to[n - 2][j];
  }
}

int main(int count, char **words) {
  static float u[2][41][41];
  for (int at = 0; at < 2 * 41 * 41; at++) u[at / 1681][at / 41 % 41][at % 41] = at * 7 % 11;
  insulated(5 * count, 41 * count, u);
}
