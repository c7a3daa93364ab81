// Some rounds of shortening paths by way of the first nodes.
void relax_paths(int n, int d[n][n]) {
  for (int k = 0; k < 16; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) d[i][j] = d[i][k] + d[k][j] < d[i][j] ? d[i][k] + d[k][j] : d[i][j];
}
