/* leader PASSES SAVES: controls a loop, and prints the nanoseconds of one pass. */
#include <henson/context.h>
#include <henson/data.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

int main(int argc, char** argv) {
  static float x[16], y[16];
  int passes = atoi(argv[1]), saves = argc > 2 && atoi(argv[2]);
  double start = nanoseconds();
  for (int t = 0; t < passes; ++t) {
    if (saves) {
      henson_save_int("step", t), henson_save_int("level", 1), henson_save_size_t("cells", 16);
      henson_save_double("time", t), henson_save_double("delta", 1), henson_save_float("ratio", 2);
      henson_save_array("density", x, 4, 16, 4), henson_save_array("pressure", y, 4, 16, 4);
    }
    henson_yield();
  }
  printf("%f\n", (nanoseconds() - start) / passes);
  return 0;
}
