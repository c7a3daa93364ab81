// A term of coupled-cluster theory: R[a][i][b][j] += T[a][k][c][i] W[k][b][c][j], for o occupied and v virtual orbitals.
void contraction(int o, int v, const double t[v][o][v][o], const double w[o][v][v][o], double r[v][o][v][o]) {
  for (int a = 0; a < v; a++)
    for (int i = 0; i < o; i++)
      for (int b = 0; b < v; b++)
        for (int j = 0; j < o; j++)
          for (int k = 0; k < o; k++)
            for (int c = 0; c < v; c++)
              r[a][i][b][j] += t[a][k][c][i] * w[k][b][c][j];
}
