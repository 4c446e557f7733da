/* Reads what the C library keeps for a process, changes it, and reads it again after a yield. */
#include <henson/context.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void show(void) {
  mode_t mask = umask(0);
  umask(mask);
  printf("%s %s, mask %o, %zu bytes a letter, die %d\n", getenv("CASE_SEED"),
         getenv("HENSON") ? "inherited" : "removed", mask, MB_CUR_MAX, rand() % 6);
}

int main(int count, char** words) {
  int seed = atoi(words[optind++]);
  for (int option; (option = getopt(count, words, "+vn:")) != -1;) printf("-%c\n", option);
  setenv("CASE_SEED", words[1], 0);
  show();
  if (seed % 2) unsetenv("HENSON"), umask(077), setlocale(LC_ALL, "C.UTF-8");
  henson_yield();
  show();
  fflush(stdout);
  return system("echo child has $CASE_SEED");
}
