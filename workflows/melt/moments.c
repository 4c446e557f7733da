/* The sums of the second and the fourth powers of `count` velocity components. */
void moments(const double* v, long count, double* second, double* fourth) {
  *second = *fourth = 0;
  for (long i = 0; i < count; ++i) {
    *second += v[i] * v[i];
    *fourth += v[i] * v[i] * v[i] * v[i];
  }
}
