#include "blocks.h"

void receiver(const double* u, size_t count, int rank, int t, int steps) {
  slab_arrived(u, count, rank, t, steps);
}
