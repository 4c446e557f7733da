/* Saves N ones, three times. Usage: simulation N */
#include <henson/context.h>
#include <henson/data.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  size_t count = atoi(argv[argc - 1]);
  float* data = malloc(count * sizeof *data);
  for (size_t i = 0; i < count; ++i) data[i] = 1;
  for (int t = 0; t < 3; ++t) {
    henson_save_array("data", data, sizeof *data, count, sizeof *data);
    henson_yield();
  }
  free(data);
  return 0;
}
