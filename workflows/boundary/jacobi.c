/* Jacobi's method for -(u_xx + u_yy) = f on the unit square, with the f whose solution is
 * x y sin(pi x) sin(pi y). It solves ROWS of the N rows, from row FIRST on, and holds the cells
 * round those fixed. Usage: jacobi N FIRST ROWS
 */
#include <henson/context.h>
#include <henson/data.h>
#include <math.h>
#include <stdlib.h>

static double source(double x, double y) {
  double sx = sin(M_PI * x), sy = sin(M_PI * y), cx = cos(M_PI * x), cy = cos(M_PI * y);
  return 2 * M_PI * (M_PI * x * y * sx * sy - y * cx * sy - x * sx * cy);
}

int main(int argc, char** argv) {
  if (argc != 4) return 1;
  int n = atoi(argv[1]), first = atoi(argv[2]), rows = atoi(argv[3]);
  double h = 1.0 / (n + 1);
  double(*u)[n + 2] = calloc(rows + 2, sizeof *u), (*next)[n + 2] = calloc(rows + 2, sizeof *u);

  while (!henson_stop()) {
    double change = 0;
    for (int j = 1; j <= rows; ++j)
      for (int i = 1; i <= n; ++i) {
        double around = u[j - 1][i] + u[j + 1][i] + u[j][i - 1] + u[j][i + 1];
        next[j][i] = (around + h * h * source(i * h, (first + j) * h)) / 4;
        change = fmax(change, fabs(next[j][i] - u[j][i]));
      }
    for (int j = 1; j <= rows; ++j)
      for (int i = 1; i <= n; ++i) u[j][i] = next[j][i];

    henson_save_field("u", &u[0][0], .dims = 2, .shape = {rows + 2, n + 2});
    henson_save_double("change", change);
    henson_yield();
  }
  free(u), free(next);
}
