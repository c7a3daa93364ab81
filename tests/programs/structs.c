// Structs that hold sizes and pointers, arrays of structs with mixed fields, and structs passed by value.
typedef struct { int rows, cols; double *data; } matrix;
typedef struct { float x, y; } point;
struct particle { int kind; double mass; float speed[2]; };

static double get(const matrix *m, int r, int c) { return m->data[r * m->cols + c]; }
static point plus(point a, point b) { return (point){a.x + b.x, .y = a.y + b.y}; }

void transpose(const matrix *from, matrix to) {
  for (int r = 0; r < from->rows; r++)
    for (int c = 0; c < from->cols; c++) to.data[c * to.cols + r] = get(from, r, c);
}

void push(int n, struct particle *all, const point *wind) {
  for (int i = 0; i < n; i++) {
    const point force = plus(wind[i], wind[n - 1 - i]);
    all[i].speed[all[i].kind % 2] += force.x * force.y;
    all[i].mass *= 2;
  }
}

#include "../observe.h"
int main(void) {
  FOR_SIZES(n) {
    transpose(&(matrix){n, 5, DOUBLES(5 * n)}, (matrix){5, n, DOUBLES(5 * n)});
    struct particle all[45];
    for (int i = 0; i < n; i++) all[i] = (struct particle){i, draw(), {1, 2}};
    push(n, all, FLOATS(2 * n));
    float *seen = FLOATS(3 * n);
    for (int i = 0; i < n; i++) seen[3 * i] = all[i].mass, seen[3 * i + 1] = all[i].speed[0], seen[3 * i + 2] = all[i].speed[1];
  }
}
