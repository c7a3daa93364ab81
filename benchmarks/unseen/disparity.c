// The cost of matching 5 by 5 windows of two images at each shift.
void disparity(int h, int w, int range, const int left[h + 4][w + 4], const int right[h + 4][w + range + 4], int cost[h][range][w]) {
  for (int y = 0; y < h; y++)
    for (int d = 0; d < range; d++)
      for (int x = 0; x < w; x++) {
        int sum = 0;
        for (int r = 0; r < 5; r++)
          for (int s = 0; s < 5; s++) {
            const int e = left[y + r][x + s] - right[y + r][x + d + s];
            sum += e * e;
          }
        cost[y][d][x] = sum;
      }
}
