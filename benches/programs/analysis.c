/* analysis LENGTH: the analysis of overlap.hwl as a puppet, which is how the original runs it. */
#include <henson/context.h>
#include <henson/data.h>
#include <stdlib.h>

double work(double x, long length);

int main(int argc, char** argv) {
  for (double total = 0; !henson_stop(); henson_yield()) {
    void* field;
    size_t n;
    henson_load_array("field", &field, &n, &n, &n);
    double own = work(*(double*)field, atol(argv[argc - 1])), sum;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    henson_save_double("total", total += sum);
  }
  return 0;
}
