/* A cell's new value. It takes from a quarter of `length` multiply-adds to seven quarters, in no
 * order. */
double cell(double left, double own, double right, long which, long length) {
  unsigned long mixed = which * 0x9e3779b97f4a7c15ul;
  unsigned long chance = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ul >> 54;
  double x = (left + own + right) / 3;
  for (long n = length * (256 + chance * 3 / 2) / 1024; n--;) x = x * 0.999999999 + 1e-9;
  return x;
}
