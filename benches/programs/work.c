#include "clock.h"

/* A chain of `length` multiply-adds, none of which can start before the last has ended. */
double work(double x, long length) {
  while (length--) x = x * 0.999 + 0.001;
  return x;
}

double now(void) { return nanoseconds(); }

/* From a tenth of `length` to five times it, in no order, and `length` on average. */
double uneven(long item, long length) {
  unsigned long chance = (item * 0x9e3779b97f4a7c15ul) >> 54;
  return work(item, length * (chance < 64 ? 5120 : 102 + chance * 7 / 6) / 1024);
}
