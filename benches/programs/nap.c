#include <unistd.h>

/* It sleeps, so that many ranks can share few cores. */
void nap(const unsigned char* table, const unsigned char* input, unsigned char* output) {
  usleep(1000);
  output[0] = table[0] + input[0];
}
