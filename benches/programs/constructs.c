/* constructs SHAPE N LENGTH: constructs.hwl as plain loops and calls. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double work(double x, long length), now(void);

static double halves(long from, long leaves, long size) {
  return leaves == 1 ? work(from, size)
                     : halves(from, leaves / 2, size) +
                           halves(from + leaves / 2, leaves - leaves / 2, size);
}

int main(int argc, char** argv) {
  long n = atol(argv[2]), length = atol(argv[argc - 1]);
  double total = 0, start = now();
  if (!strcmp(argv[1], "flow"))
    total = halves(0, n, length);
  else if (!strcmp(argv[1], "pipe"))
    for (long i = 0; i < n / 2; ++i) total += work(work(i, length), length);
  else
    for (long i = 0; i < n; ++i) total += work(i, length);
  printf("%f %.17g\n", (now() - start) / n, total);
}
