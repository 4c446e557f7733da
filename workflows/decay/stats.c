#include <stdint.h>

/* Counts the values in `bins` equal bins from -1 to 1. */
void histogram(const double* field, int n, int bins, int64_t* counts) {
  for (int i = 0; i < n; ++i) {
    int bin = (int)((field[i] + 1) / 2 * bins);
    ++counts[bin < 0 ? 0 : bin < bins ? bin : bins - 1];
  }
}

double energy(const double* field, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += field[i] * field[i];
  return sum / n;
}
