/* store names|queue COUNT: saves and loads names that it makes up, or fills and drains a queue. */
#include <henson/data.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int count = atoi(argv[argc - 1]), value;
  char(*names)[16] = calloc(count, sizeof *names);
  if (argv[1][0] == 'q') {
    henson_create_queue("q");
    for (int i = 0; i < count; ++i) henson_save_int("q", i);
    while (!henson_queue_empty("q")) henson_load_int("q", &value);
    return 0;
  }
  for (int i = 0; i < count; ++i) sprintf(names[i], "field_%d", i);
  for (int pass = 0; pass < 5000; ++pass)
    for (int i = 0; i < count; ++i) henson_save_int(names[i], i), henson_load_int(names[i], &value);
}
