/* What both ends of a transfer do, with Henson and with plain MPI. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "clock.h"

/* The first steps touch new memory, so the clock starts after them. */
#define WARM_UP 2

static inline float* filled(size_t count) {
  return memset(malloc(count * sizeof(float)), 1, count * sizeof(float));
}

static inline void report_memory(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("memory %ld\n", usage.ru_maxrss);
  fflush(stdout);
}

/* Called as each step arrives. A stream may lose its end, so the report comes before that. */
static inline void arrived(int t, int timed) {
  static double start;
  if (t == WARM_UP) start = nanoseconds();
  if (t == WARM_UP + timed) printf("time %f\n", (nanoseconds() - start) / timed), fflush(stdout);
}
