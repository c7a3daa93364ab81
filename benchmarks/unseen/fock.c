// The Coulomb and exchange terms of a Fock matrix.
void fock(int n, const double g[n][n][n][n], const double d[n][n], double f[n][n]) {
  for (int p = 0; p < n; p++)
    for (int q = 0; q < n; q++)
      for (int r = 0; r < n; r++)
        for (int s = 0; s < n; s++) f[p][q] += d[r][s] * (2 * g[p][q][r][s] - g[p][r][q][s]);
}
