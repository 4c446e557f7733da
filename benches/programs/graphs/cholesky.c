/* cholesky LAYOUT TILES B: the loops of cholesky.hwl, as they are, or as tasks of OpenMP or StarPU.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tiles.h"

static long tiles, b, ld;
static int is_matrix;
static double* matrix;

static double* tile(long j, long i) {
  return matrix + (is_matrix ? (j * ld + i) * b : (j * tiles + i) * b * b);
}

/* Step `k` on the tile `a` in row `j` and column `i`. It may read `x` and `y`, which are in row
 * `k`. */
static void step(long k, long j, long i, const double* x, const double* y, double* a) {
  if (k == i)
    potrf(b, a, ld);
  else if (k == j)
    trsm(b, x, ld, a, ld);
  else if (j == i)
    syrk(b, x, ld, a, ld);
  else
    gemm(b, x, ld, y, ld, a, ld);
}

#ifdef STARPU
#include <starpu.h>

static starpu_data_handle_t* handles;

/* The task's argument holds the indices themselves, which saves packing them. */
static void run_task(void* buffers[], void* argument) {
  long indices = (long)argument, k = indices >> 32, j = indices >> 16 & 0xffff,
       i = indices & 0xffff;
  double* x = k < i ? (double*)STARPU_MATRIX_GET_PTR(buffers[1]) : NULL;
  double* y = k < j && j < i ? (double*)STARPU_MATRIX_GET_PTR(buffers[2]) : NULL;
  step(k, j, i, x, y, (double*)STARPU_MATRIX_GET_PTR(buffers[0]));
}

static void submit(long k, long j, long i) {
  static struct starpu_codelet codelets[] = {
      {.cpu_funcs = {run_task}, .nbuffers = 1, .modes = {STARPU_RW}},
      {.cpu_funcs = {run_task}, .nbuffers = 2, .modes = {STARPU_RW, STARPU_R}},
      {.cpu_funcs = {run_task}, .nbuffers = 3, .modes = {STARPU_RW, STARPU_R, STARPU_R}},
  };
  struct starpu_task* task = starpu_task_create();
  task->cl = &codelets[k == i ? 0 : k == j || j == i ? 1 : 2];
  task->cl_arg = (void*)(k << 32 | j << 16 | i);
  task->handles[0] = handles[j * tiles + i];
  task->handles[1] = handles[k * tiles + j];
  task->handles[2] = handles[k * tiles + i];
  /* The next panel is on the critical path. */
  task->priority = j <= k + 1 ? STARPU_MAX_PRIO : STARPU_DEFAULT_PRIO;
  if (starpu_task_submit(task)) abort();
}

static void set_up(void) {
  if (starpu_init(NULL)) abort();
  handles = calloc(tiles * tiles, sizeof *handles);
  for (long j = 0; j < tiles; ++j)
    for (long i = j; i < tiles; ++i)
      starpu_matrix_data_register(&handles[j * tiles + i], STARPU_MAIN_RAM, (uintptr_t)tile(j, i),
                                  ld, b, b, sizeof(double));
}
#else
static void submit(long k, long j, long i) {
  double *x = tile(k, j), *y = tile(k, i), *a = tile(j, i);
#ifdef _OPENMP
#pragma omp task depend(in : *x, *y) depend(inout : *a)
#endif
  step(k, j, i, x, y, a);
}

/* The threads start before the clock. */
static void set_up(void) {
#ifdef _OPENMP
#pragma omp parallel
  now();
#endif
}
#endif

static void factorise(void) {
#ifdef _OPENMP
#pragma omp parallel
#pragma omp single
#endif
  for (long outer = 0; outer < tiles; ++outer) {
    if (is_matrix) {
      for (long j = outer; j < tiles; ++j)
        for (long i = j; i < tiles; ++i) submit(outer, j, i);
    } else {
      for (long i = outer; i < tiles; ++i)
        for (long k = 0; k <= outer; ++k) submit(k, outer, i);
    }
  }
#ifdef STARPU
  starpu_task_wait_for_all();
#endif
}

int main(int count, char** words) {
  if (count != 4) return 2;
  is_matrix = !strcmp(words[1], "matrix"), tiles = atol(words[2]), b = atol(words[3]);
  ld = is_matrix ? tiles * b : b;
  matrix = calloc(tiles * tiles * b * b, sizeof *matrix);
  for (long j = 0; j < tiles; ++j)
    for (long i = j; i < tiles; ++i) fill(b, tile(j, i), ld, j * b, i * b);
  set_up();
  double start = now();
  factorise();
  double nanos = now() - start;
  long total = 0;
  for (long j = 0; j < tiles; ++j)
    for (long i = j; i < tiles; ++i) total += digest(b, tile(j, i), ld);
  printf("%f %ld\n", nanos, total);
#ifdef STARPU
  starpu_shutdown();
#endif
}
