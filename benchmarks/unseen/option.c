// Prices options on a binomial tree, in place.
void option(int options, int steps, const double *up, double v[options][steps + 1]) {
  for (int o = 0; o < options; o++)
    for (int t = steps; t > 0; t--)
      for (int i = 0; i < t; i++) v[o][i] = 0.4 * v[o][i] + (0.5 + 0.01 * up[o]) * v[o][i + 1];
}
