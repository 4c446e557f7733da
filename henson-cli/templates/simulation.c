/* Heat spreads from the middle of a rod. Usage: simulation CELLS STEPS */
#include <henson/context.h>
#include <henson/data.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int cells = argc == 3 ? atoi(argv[1]) : 0;
  double* u = cells > 0 ? calloc(cells, sizeof *u) : NULL;
  if (!u) {
    fputs("usage: simulation CELLS STEPS\n", stderr);
    return 2;
  }
  u[cells / 2] = 1;
  for (int step = 1; step <= atoi(argv[2]) && !henson_stop(); ++step) {
    double left = u[0];
    for (int i = 1; i < cells - 1; ++i) {
      double here = u[i];
      u[i] = 0.25 * left + 0.5 * here + 0.25 * u[i + 1];
      left = here;
    }
    /* Name the data, which is not copied, and let the workflow have its turn. */
    henson_save_int("step", step);
    henson_save_array("u", u, sizeof *u, cells, sizeof *u);
    henson_yield();
  }
  free(u);
  return 0;
}
