/* producer STEPS COUNT STRIDE */
#include <henson/context.h>
#include <henson/data.h>

#include "stream.h"

int main(int argc, char** argv) {
  size_t count = atol(argv[2]), stride = atol(argv[argc - 1]);
  float* x = filled(count * stride);
  for (int t = 0, steps = 2 * atoi(argv[1]) + WARM_UP; t < steps; ++t) {
    henson_save_int("t", t);
    henson_save_array("x", x, sizeof *x, count, stride * sizeof *x);
    henson_yield();
  }
  report_memory();
  return 0;
}
