// A separable binomial blur of five taps: along the rows, then down the columns.
void blur(int h, int w, const float in[h + 4][w + 4], float across[h + 4][w], float out[h][w]) {
  for (int y = 0; y < h + 4; y++)
    for (int x = 0; x < w; x++)
      across[y][x] = in[y][x] + 4 * in[y][x + 1] + 6 * in[y][x + 2] + 4 * in[y][x + 3] + in[y][x + 4];
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      out[y][x] = (across[y][x] + 4 * across[y + 1][x] + 6 * across[y + 2][x] + 4 * across[y + 3][x] + across[y + 4][x]) / 256;
}
