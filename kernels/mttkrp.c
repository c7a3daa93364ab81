// A step of the CP decomposition: a cube of side n times the Khatri-Rao product of two factors.
void mttkrp(int n, int rank, const double x[n][n][n], const double b[n][rank], const double c[n][rank], double a[n][rank]) {
  for (int i = 0; i < n; i++)
    for (int r = 0; r < rank; r++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
          a[i][r] += x[i][j][k] * (b[j][r] * c[k][r]);
}
