// The table of edit distances between the prefixes of two strings. Its first row and column are given.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
void align(int m, int n, const int s[m], const int t[n], int d[m + 1][n + 1]) {
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++)
      d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (s[i - 1] != t[j - 1]));
}
