// Arrays of which the program owns only a part. Under AddressSanitizer, touching any other element ends the program.
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
// So long that the overlap test, which goes by what a region may touch, finds no other array there.
#define FENCE (16 * PAGE)

// `count` doubles that end right at pages which cannot be touched.
static double *fenced(long count) {
  const long bytes = (count * 8 + PAGE - 1) / PAGE * PAGE;
  char *start = mmap(0, bytes + FENCE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + bytes, FENCE, PROT_NONE);
  double *all = (double *)(start + bytes) - count;
  for (long at = 0; at < count; at++) all[at] = at * 7 % 23 - 11;
  return all;
}

// Gives up each element `at` of `array` for which `is_owned` does not hold.
#define OWN_ONLY(array, count, is_owned) \
  for (long at = 0; at < (count); at++)  \
    if (!(is_owned)) ASAN_POISON_MEMORY_REGION(&(array)[at], sizeof *(array))

static void print(const double *array, long count) {
  ASAN_UNPOISON_MEMORY_REGION(array, count * 8);
  for (long at = 0; at < count; at++) printf("%.17g\n", array[at]);
}

// Whether the command line asks for this part of the program. Without arguments, all parts run.
#define PART(name) if (argc < 2 || !strcmp(argv[1], name))
