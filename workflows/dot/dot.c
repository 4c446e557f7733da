void reciprocals(long first, long count, double* x) {
  for (long k = 0; k < count; ++k) x[k] = 1.0 / (first + k);
}

double dot(const double* x, const double* y, long count) {
  double sum = 0;
  for (long k = 0; k < count; ++k) sum += x[k] * y[k];
  return sum;
}
