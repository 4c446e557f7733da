/* Handles signals in its own way, and leaves a timer running when it ends. */
#include <henson/context.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t seen;

static void note(int number) { seen += number; }

int main(int count, char** words) {
  int is_odd = atoi(words[count - 1]) % 2;
  printf("default at first: %d\n", signal(SIGUSR2, is_odd ? note : SIG_IGN) == SIG_DFL);
  usleep(30000);
  henson_yield();
  raise(SIGUSR2);
  printf("seen %d\n", seen);
  struct itimerval soon = {{0, 0}, {0, 20000}};
  return setitimer(ITIMER_REAL, &soon, 0);
}
