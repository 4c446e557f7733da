/* program PASSES SAVES: yields in each pass. With SAVES 1 it first saves and loads three numbers
 * and an array, and with 2 a field with ghosts. The files beside this one do the same in the other
 * languages. */
#include <henson/context.h>
#include <henson/data.h>
#include <stdio.h>
#include <stdlib.h>

#include "../clock.h"

int main(int argc, char** argv) {
  static double x[16], time, delta;
  int passes = atoi(argv[1]), saves = atoi(argv[argc - 1]), step;
  void* at;
  size_t n;
  double start = nanoseconds();
  for (int t = 0; t < passes; ++t, henson_yield()) {
    if (saves == 2) {
      struct henson_field field;
      double* cells;
      henson_save_field("u", x, .dims = 2, .shape = {4, 4}, .ghosts = {1, 1}, .start = {2, 2});
      henson_load_field("u", 0, &cells, &field);
    }
    if (saves != 1) continue;
    henson_save_int("step", t), henson_save_double("time", t), henson_save_double("delta", 1);
    henson_save_array("density", x, 8, 16, 8);
    henson_load_int("step", &step), henson_load_double("time", &time);
    henson_load_double("delta", &delta), henson_load_array("density", &at, &n, &n, &n);
  }
  printf("%f\n", (nanoseconds() - start) / passes);
}
