#include <henson/context.h>
#include <henson/data.h>

int main(void) {
  static int a[] = {3, 4};
  henson_save_array("a", a, sizeof *a, 2, sizeof *a);
  henson_yield();
}
