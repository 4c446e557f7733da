#include <math.h>

/* The root mean square distance of the heat from the middle, in cells. */
double rms_distance(const double* u, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += u[i] * pow(i - n / 2, 2);
  return sqrt(sum);
}
