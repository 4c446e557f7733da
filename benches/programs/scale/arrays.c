void shift(const double* x, long n, double* y) {
  for (long i = 0; i < n; ++i) y[i] = x[i] + 1;
}
