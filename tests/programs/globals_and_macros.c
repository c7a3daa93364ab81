// Marked regions over global arrays, with size macros, a step from a macro, and the user's own OpenMP.
#define HEIGHT 21
#define WIDTH (HEIGHT + 9)
#define BLOCK 8
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
enum { TAPS = 3 };
static float image[HEIGHT][WIDTH], taps[TAPS] = {1, -2, 1};
float gain = 0.5f;

void filter(float out[HEIGHT][WIDTH]) {
  int y, x = 2;
#pragma scop
#ifdef _OPENMP
#pragma omp parallel for private(x)
#endif
  for (y = 0; y < HEIGHT; y++)
    for (x = 0; x <= WIDTH - TAPS; x++)
      for (int t = 0; t < TAPS; t++) out[y][x] += gain * taps[t] * image[y][x + t];
#pragma endscop
  gain = -gain / x;
#pragma scop
  for (int start = 0; start < WIDTH; start += BLOCK)
    for (x = start; x < LEAST(start + BLOCK, WIDTH); x++) image[0][x] = out[1][x] * gain;
#pragma endscop
}

#include "../observe.h"
int main(void) {
  for (int at = 0; at < HEIGHT * WIDTH; at++) image[at / WIDTH][at % WIDTH] = draw();
  filter(FLOATS(HEIGHT * WIDTH));
  filter(FLOATS(HEIGHT * WIDTH));
}
