/* Declares arrays for a large problem, half of them with initial values, and solves a small one. */
#ifndef MEGABYTES
#define MEGABYTES 1
#endif

char given[MEGABYTES << 19] = {1}, scratch[MEGABYTES << 19];

int main(void) {
  for (int i = 1; i < 100000; ++i) scratch[i] += ++given[i];
  return given[0] != 1 || scratch[99999] != 1;
}
