/* consumer STEPS */
#include <henson/context.h>
#include <henson/data.h>

#include "stream.h"

int main(int argc, char** argv) {
  for (int t, steps = atoi(argv[argc - 1]); !henson_stop(); henson_yield()) {
    void* x;
    size_t n;
    henson_load_int("t", &t);
    henson_load_array("x", &x, &n, &n, &n);
    arrived(t, steps);
  }
  return 0;
}
