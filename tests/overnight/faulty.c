// Doubles an array, more slowly for a larger PAUSE. Each value of FAULT from 1 to 7 spoils it in one way.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_first_time(const char *marker) { return !close(open(marker, O_CREAT | O_EXCL, 0600)); }

void twice(int n, const float *a, float *b) {
  for (int i = 0; i < n; i++) b[i] = 2 * a[i];
  if (FAULT == 1 && is_first_time("hanging") >= 0)
    for (;;) __asm__ volatile("");
  if (FAULT == 2) *(volatile int *)8 = 0;
  for (int i = 0; FAULT == 3 && i < 2000; i++) __asm__ volatile("" : : "r"(memset(malloc(1 << 20), 1, 1 << 20)) : "memory");
  if (FAULT == 3) pause();
  if (FAULT == 4) b[n] = 0;
  if (FAULT == 5) b[n / 2] += 1;
  if (FAULT == 6 && is_first_time("crashed")) abort();
  if (FAULT == 7 && is_first_time("erred")) b[0] += 1;
  // The machine turns three times slower, for good, when it first sees a PAUSE of 13.
  if (PAUSE == 13) is_first_time("hot");
  // A PAUSE of 14 disturbs the one of 5 alone, until one of 44 has run.
  if (PAUSE == 14) is_first_time("disturbed");
  if (PAUSE == 44) is_first_time("calm");
  if (PAUSE == 5 && !access("disturbed", F_OK) && access("calm", F_OK)) usleep(100000);
  if (FAULT == 0 || FAULT > 7) usleep(PAUSE * (access("hot", F_OK) ? 1000 : 3000));
}
