// Each thread has arrays and a struct of its own, whose lengths are spelt in every way.
#define LONGEST 1000
enum { PAIR = 2 };
struct point { double x, y; };
void blur(int n, const double in[n][n], double out[n][n]) {
  double line[LONGEST], ends[PAIR][1], sums[n + 1];
  struct point near;
#pragma omp parallel for private(line, ends, sums, near)
  for (int y = 1; y < n - 1; y++) {
    for (int x = 0; x < n; x++) line[x] = in[y - 1][x] + in[y + 1][x];
    for (int x = 1; x < n; x++) sums[x] = line[x - 1] + line[x];
    ends[0][0] = line[0], ends[1][0] = line[n - 1];
    near.x = ends[0][0], near.y = ends[1][0];
    for (int x = 1; x < n - 1; x++) out[y][x] = sums[x] + sums[x + 1] + near.x * near.y;
  }
}
