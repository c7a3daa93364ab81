// The cheapest way to merge each run of n piles, where merging those from i to j costs w[i][j].
void brackets(int n, const int w[n][n], int cost[n][n]) {
  for (int i = n - 2; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      cost[i][j] = 1 << 29;
      for (int k = i; k < j; k++)
        cost[i][j] = cost[i][k] + cost[k + 1][j] < cost[i][j] ? cost[i][k] + cost[k + 1][j] : cost[i][j];
      cost[i][j] += w[i][j];
    }
}
