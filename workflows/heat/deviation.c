#include <math.h>

/* The largest distance of a block from the analytic solution, in which each sine mode decays by
 * itself. The whole has n x n points, and `first` is where the block lies in it. */
double deviation(int ny, int nx, const double u[ny][nx], const long first[2], int n, double time) {
  double slow = exp(-2 * M_PI * M_PI * time), fast = 0.5 * exp(-13 * M_PI * M_PI * time);
  double angle = M_PI / (n + 1), worst = 0;
  for (int j = 0; j < ny; ++j)
    for (int i = 0; i < nx; ++i) {
      double x = angle * (first[1] + i + 1), y = angle * (first[0] + j + 1);
      worst = fmax(worst, fabs(u[j][i] - slow * sin(x) * sin(y) - fast * sin(3 * x) * sin(2 * y)));
    }
  return worst;
}
