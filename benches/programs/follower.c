/* follower LOADS RETURNS: yields, or returns, in each pass. */
#include <henson/context.h>
#include <henson/data.h>

int main(int argc, char** argv) {
  int loads = argv[1][0] == '1', returns = argc > 2 && argv[2][0] == '1';
  for (; !returns && !henson_stop(); henson_yield()) {
    if (loads) {
      int i;
      size_t n;
      float f;
      double d;
      void* at;
      henson_load_int("step", &i), henson_load_int("level", &i), henson_load_size_t("cells", &n);
      henson_load_double("time", &d), henson_load_double("delta", &d),
          henson_load_float("ratio", &f);
      henson_load_array("density", &at, &n, &n, &n), henson_load_array("pressure", &at, &n, &n, &n);
    }
  }
  return 0;
}
