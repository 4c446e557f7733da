#include "tiles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../clock.h"

void fill(long b, double* a, long ld, long row, long column) {
  for (long j = 0; j < b; ++j)
    for (long i = 0; i < b; ++i) a[j * ld + i] = 1.0 / (1 + labs(row + j - column - i));
}

/* Subtracts `factor` times the row `x` from the row `a`, from column `first` on. */
static void subtract(long first, long b, double factor, const double* restrict x,
                     double* restrict a) {
  for (long i = first; i < b; ++i) a[i] -= factor * x[i];
}

void potrf(long b, double* a, long ld) {
  for (long j = 0; j < b; ++j) {
    for (long k = 0; k < j; ++k) subtract(j, b, a[k * ld + j], a + k * ld, a + j * ld);
    double root = sqrt(a[j * ld + j]);
    for (long i = j; i < b; ++i) a[j * ld + i] /= root;
  }
}

void trsm(long b, const double* u, long ldu, double* a, long lda) {
  for (long j = 0; j < b; ++j) {
    for (long k = 0; k < j; ++k) subtract(0, b, u[k * ldu + j], a + k * lda, a + j * lda);
    for (long i = 0; i < b; ++i) a[j * lda + i] /= u[j * ldu + j];
  }
}

void syrk(long b, const double* x, long ldx, double* a, long lda) {
  for (long j = 0; j < b; ++j)
    for (long k = 0; k < b; ++k) subtract(j, b, x[k * ldx + j], x + k * ldx, a + j * lda);
}

void gemm(long b, const double* x, long ldx, const double* y, long ldy, double* a, long lda) {
  for (long j = 0; j < b; ++j)
    for (long k = 0; k < b; ++k) subtract(0, b, x[k * ldx + j], y + k * ldy, a + j * lda);
}

long digest(long b, const double* a, long ld) {
  unsigned long hash = 0, bits;
  for (long j = 0; j < b; ++j)
    for (long i = 0; i < b; ++i) {
      memcpy(&bits, &a[j * ld + i], sizeof bits);
      hash = (hash + bits) * 0x9e3779b97f4a7c15ul;
    }
  return hash >> 32;
}

double now(void) { return nanoseconds(); }
