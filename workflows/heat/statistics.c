/* Statistics of a stretch of the n x n temperature field, which is stored row by row. */
#include <math.h>

/* The stretch's part of the integral of u, and its highest temperature. */
void moments(const double* u, long count, int n, double* heat, double* peak) {
  double sum = 0;
  *peak = -INFINITY;
  for (long k = 0; k < count; ++k) {
    sum += u[k];
    *peak = fmax(*peak, u[k]);
  }
  *heat = sum / ((n + 1.0) * (n + 1.0));
}

/* The largest distance from the analytic solution, in which each sine mode decays by itself. */
double deviation(const double* u, long count, long offset, int n, double time) {
  double slow = exp(-2 * M_PI * M_PI * time), fast = 0.5 * exp(-13 * M_PI * M_PI * time);
  double angle = M_PI / (n + 1), worst = 0;
  for (long k = 0; k < count; ++k) {
    long column = (offset + k) % n + 1, row = (offset + k) / n + 1;
    double x = angle * column, y = angle * row;
    worst = fmax(worst, fabs(u[k] - slow * sin(x) * sin(y) - fast * sin(3 * x) * sin(2 * y)));
  }
  return worst;
}
