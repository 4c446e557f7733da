double total(const double* x, int n) { return n ? x[0] : 0; }
void nothing(float* x) { *x = 0; }
static int hidden(void) { return 0; }
int shown(void) { return hidden(); }
