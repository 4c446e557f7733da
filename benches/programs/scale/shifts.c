/* shifts N: the shape "values" by hand, in two arrays that it keeps. */
#include <stdio.h>
#include <stdlib.h>

void shift(const double* x, long n, double* y);

int main(int argc, char** argv) {
  long n = atol(argv[argc - 1]);
  double *x = calloc(n, sizeof *x), *y = calloc(n, sizeof *y);
  for (int round = 0; round < 20; ++round) shift(x, n, y), shift(y, n, x);
  printf("%g\n", x[0]);
}
