#include "../clock.h"

/* A chain of `length` multiply-adds. The result is chaotic in `x`, so one stale input shows at the
 * end. */
double cell(double x, long length) {
  double y = x;
  while (length--) y = y * 0.999 + 0.001;
  y += 3.7 * x;
  return y - (long)y;
}

/* From half of `length` to one and a half times it, in no order. */
double uneven_cell(double x, long position, long length) {
  return cell(x, length * (512 + ((position * 0x9e3779b97f4a7c15ul) >> 54)) / 1024);
}

double now(void) { return nanoseconds(); }
