/* The steps of a Cholesky factorisation, on square tiles of `b` rows that are `ld` elements apart.
   The factor is the upper triangle, so that inner loops run along rows. */

/* Fills the tile whose first element is in this row and column of the matrix. */
void fill(long b, double* a, long ld, long row, long column);
void potrf(long b, double* a, long ld);
void trsm(long b, const double* u, long ldu, double* a, long lda);
void syrk(long b, const double* x, long ldx, double* a, long lda);
void gemm(long b, const double* x, long ldx, const double* y, long ldy, double* a, long lda);
/* A digest of every bit of a tile. */
long digest(long b, const double* a, long ld);
double now(void);
