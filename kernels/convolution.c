// One layer of a convolutional network: 3 by 3 filters take `depth` padded input planes to `filters` output planes.
void convolution(int filters, int depth, int h, int w, const float in[depth][h + 2][w + 2],
                 const float weight[filters][depth][3][3], float out[filters][h][w]) {
  for (int f = 0; f < filters; f++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        out[f][y][x] = 0;
        for (int c = 0; c < depth; c++)
          for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
              out[f][y][x] += weight[f][c][dy][dx] * in[c][y + dy][x + dx];
      }
}
