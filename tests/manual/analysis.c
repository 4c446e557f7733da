/* Adds all ranks' `data` to `sum`, at each turn. */
#include <henson/context.h>
#include <henson/data.h>

int main(void) {
  for (double sum = 0; !henson_stop(); henson_yield()) {
    char* data;
    size_t size, count, stride;
    henson_load_array("data", (void**)&data, &size, &count, &stride);
    double own = 0, all;
    for (size_t i = 0; i < count; ++i) own += *(float*)(data + i * stride);
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, henson_get_world());
    henson_save_double("sum", sum += all);
  }
  return 0;
}
