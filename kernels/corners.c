// The corner response of Harris: gradients, which nothing needs afterwards, and sums of their products over 3 by 3.
void corners(int h, int w, const float in[h + 4][w + 4], float out[h][w]) {
  float gx[h + 2][w + 2], gy[h + 2][w + 2];
  for (int y = 0; y < h + 2; y++)
    for (int x = 0; x < w + 2; x++) {
      gx[y][x] = in[y + 1][x + 2] - in[y + 1][x];
      gy[y][x] = in[y + 2][x + 1] - in[y][x + 1];
    }
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float xx = 0, xy = 0, yy = 0;
      for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++) {
          xx += gx[y + dy][x + dx] * gx[y + dy][x + dx];
          xy += gx[y + dy][x + dx] * gy[y + dy][x + dx];
          yy += gy[y + dy][x + dx] * gy[y + dy][x + dx];
        }
      out[y][x] = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
    }
}
