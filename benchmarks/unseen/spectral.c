// Derivatives within spectral elements of 8 by 8 by 8 points.
void spectral(int elements, const double d[8][8], const double u[elements][8][8][8], const double g[elements][8][8][8], double out[elements][8][8][8]) {
  for (int e = 0; e < elements; e++)
    for (int k = 0; k < 8; k++)
      for (int j = 0; j < 8; j++)
        for (int i = 0; i < 8; i++) {
          double s = 0;
          for (int l = 0; l < 8; l++) s += d[i][l] * u[e][k][j][l] + d[j][l] * u[e][k][l][i] + d[k][l] * u[e][l][j][i];
          out[e][k][j][i] = g[e][k][j][i] * s;
        }
}
