// Test data for the `main` of a file test. Every block that it hands out is printed when the program ends.
#include <stdio.h>
#include <stdlib.h>

// Runs the statement that follows once for each of several sizes, among them none at all.
#define FOR_SIZES(n) for (int turn_ = 0, n = 0; turn_ < 5; n = (int[]){1, 3, 18, 45, 0}[turn_++])

static struct block { struct block *next; char kind; long count; void *data; } *first_, **last_ = &first_;

static inline double draw(void) {
  static unsigned long state = 1;
  state = state * 6364136223846793005UL + 1442695040888963407UL;
  return (state >> 11) * 0x1p-53;
}

static inline void *observed(char kind, long count, long width, double low, double high) {
  struct block *block = *last_ = calloc(1, sizeof *block);
  *block = (struct block){0, kind, count, malloc((unsigned)(count * width))};
  last_ = &block->next;
  long at;
  for (at = 0; at < count; at++) {
    const double value = low + (high - low) * draw();
    if (kind == 'd') ((double *)block->data)[at] = value;
    if (kind == 'f') ((float *)block->data)[at] = value;
    if (kind == 'i') ((int *)block->data)[at] = value;
    if (kind == 'c') ((unsigned char *)block->data)[at] = value;
  }
  return block->data;
}

#define DOUBLES(count) observed('d', count, sizeof(double), -1, 1)
#define FLOATS(count) observed('f', count, sizeof(float), -1, 1)
#define INTS(count, limit) observed('i', count, sizeof(int), 0, limit)
#define BYTES(count) observed('c', count, 1, 0, 256)
#define OBSERVE(value) (*(double *)DOUBLES(1) = (value))

__attribute__((destructor)) static void print_blocks_(void) {
  struct block *block;
  long at;
  for (block = first_; block; block = block->next)
    for (at = 0; at < block->count; at++) {
      const void *data = block->data;
      const char kind = block->kind;
      printf("%c %.17g\n", kind, kind == 'd' ? ((double *)data)[at] : kind == 'f' ? ((float *)data)[at] :
                                 kind == 'i' ? ((int *)data)[at] : ((unsigned char *)data)[at] + 0.0);
    }
}
