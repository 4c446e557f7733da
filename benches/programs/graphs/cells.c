/* cells SHAPE WAY ROUNDS WIDTH LENGTH: the loops of cells.hwl, as they are or with OpenMP. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double cell(double x, long length), uneven_cell(double x, long position, long length), now(void);

static long rounds, width, length;
static int is_stencil;
static double* cells;
#define A(t, i) cells[(t) * (width + 2) + (i)]

static void update(long t, long i) {
  if (is_stencil)
    A(t, i) = uneven_cell(A(t - 1, i - 1) + A(t - 1, i) + A(t - 1, i + 1), t * width + i, length);
  else
    A(t, i) = cell(A(t - 1, i) + A(t, i - 1), length);
}

static void in_order(void) {
  for (long t = 1; t <= rounds; ++t)
    for (long i = 1; i <= width; ++i) update(t, i);
}

static void as_tasks(void) {
#pragma omp parallel
#pragma omp single
  for (long t = 1; t <= rounds; ++t)
    for (long i = 1; i <= width; ++i) {
      if (is_stencil) {
#pragma omp task depend(in : A(t - 1, i - 1), A(t - 1, i), A(t - 1, i + 1)) depend(out : A(t, i))
        update(t, i);
      } else {
#pragma omp task depend(in : A(t - 1, i), A(t, i - 1)) depend(out : A(t, i))
        update(t, i);
      }
    }
}

/* One barrier for each round of the stencil, or for each diagonal of the wavefront. */
static void with_barriers(void) {
#pragma omp parallel
  if (is_stencil) {
    for (long t = 1; t <= rounds; ++t) {
#pragma omp for schedule(static)
      for (long i = 1; i <= width; ++i) update(t, i);
    }
  } else {
    for (long diagonal = 2; diagonal <= rounds + width; ++diagonal) {
#pragma omp for schedule(static)
      for (long i = 1; i <= width; ++i)
        if (diagonal - i >= 1 && diagonal - i <= rounds) update(diagonal - i, i);
    }
  }
}

int main(int count, char** words) {
  if (count != 6) return 2;
  is_stencil = !strcmp(words[1], "stencil");
  rounds = atol(words[3]), width = atol(words[4]), length = atol(words[5]);
  cells = calloc((rounds + 1) * (width + 2), sizeof *cells);
  for (long t = 0; t <= rounds; ++t)
    for (long i = 1; i <= width; ++i) A(t, i) = 1.0 / i;
  void (*run)(void) = !strcmp(words[2], "depend") ? as_tasks
                      : !strcmp(words[2], "for")  ? with_barriers
                                                  : in_order;
  /* The threads start before the clock. */
#pragma omp parallel if (run != in_order)
  now();
  double start = now(), total = 0;
  run();
  double nanos = now() - start;
  for (long i = 1; i <= width; ++i) total += A(rounds, i);
  printf("%f %.17g\n", nanos / (rounds * width), total);
}
