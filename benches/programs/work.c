#include "clock.h"

/* A chain of `length` multiply-adds, none of which can start before the last has ended. */
double work(double x, long length) {
  while (length--) x = x * 0.999 + 0.001;
  return x;
}

double now(void) { return nanoseconds(); }
