// Exponential smoothing of each row of an image, from the left and then from the right.
void smooth(int h, int w, const float in[h][w], float out[h][w]) {
  for (int y = 0; y < h; y++) {
    out[y][0] = in[y][0];
    for (int x = 1; x < w; x++)
      out[y][x] = 0.75f * out[y][x - 1] + 0.25f * in[y][x];
    for (int x = w - 2; x >= 0; x--)
      out[y][x] = 0.75f * out[y][x + 1] + 0.25f * out[y][x];
  }
}
