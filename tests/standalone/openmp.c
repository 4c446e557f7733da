/* Gives OpenMP's threads a rounding mode, traps and data of their own. */
#define _GNU_SOURCE
#include <fenv.h>
#include <henson/context.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int visits = 10;
#pragma omp threadprivate(visits)

static void show(double divisor) {
  volatile double one = 1;
  double thirds[2], quotients[2];
  int counts[2];
#pragma omp parallel num_threads(2)
  {
    int own = omp_get_thread_num();
    thirds[own] = one / 3, quotients[own] = one / divisor, counts[own] = ++visits;
  }
  for (int i = 0; i < 2; ++i) printf("%a %g %d\n", thirds[i], quotients[i], counts[i]);
  printf("%d threads\n", omp_get_max_threads());
}

int main(int count, char** words) {
  int is_odd = atoi(words[count - 1]) % 2;
  printf("%d threads\n", omp_get_max_threads());
  if (is_odd) fesetround(FE_UPWARD), feenableexcept(FE_DIVBYZERO), omp_set_num_threads(7);
  show(is_odd);
  henson_yield();
  show(is_odd);
}
