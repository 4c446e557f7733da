// A case that takes no time: it reads its deck, and prints its result.
#include <stdio.h>

int main(void) {
  double speed;
  FILE* deck = fopen("deck.in", "r");
  if (!deck || fscanf(deck, " speed %lf", &speed) != 1) return 1;
  printf("Energy = %.1f\n", speed * speed / 2);
}
