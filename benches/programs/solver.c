/* solver STEPS LENGTH: a time loop whose steps each take one chain of work. */
#include <henson/context.h>
#include <henson/data.h>
#include <stdlib.h>

double work(double x, long length);

int main(int argc, char** argv) {
  static double field[1 << 14];
  for (int t = 0; t < atoi(argv[1]); ++t) {
    field[0] = work(t, atol(argv[argc - 1]));
    henson_save_array("field", field, sizeof *field, 1 << 14, sizeof *field);
    henson_yield();
  }
  return 0;
}
