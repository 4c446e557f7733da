/* Steps for loops whose items depend on each other. `length` is how long each computes. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

long mix(long a, long b, long length, long noise) {
  for (volatile long spin = (a & 3) * length; spin > 0; spin = spin - 1) continue;
  long value = (a * 31 + b * 17 + 5) % 1000003;
  if (value < noise) printf("mix %ld %ld\n", a, b);
  return value;
}

void blend(long* to, long m, long n, long ld, const long* from, long count, long length) {
  long by = 0;
  for (long i = 0; i < count; ++i) by = mix(by, from[i], 0, 0);
  for (long j = 0; j < m; ++j)
    for (long i = 0; i < n; ++i) to[j * ld + i] = mix(to[j * ld + i], by, length, 0);
}

static atomic_long running, most, has_met;

/* Sleeps, and counts the calls that do so at once. */
long nap(long a, long b, long us) {
  long now = ++running, seen = most;
  while (seen < now && !atomic_compare_exchange_weak(&most, &seen, now)) continue;
  usleep(us);
  --running;
  return (a + b + 1) % 1009;
}

long most_at_once(void) { return most; }

/* Call 1 ends only once call 2 has begun. */
long meet(long call, long value) {
  if (call == 2) has_met = 1;
  while (call == 1 && !has_met) usleep(100);
  return value + 1;
}

/* It never ends for a negative `value`. */
long misuse(long value, long length) {
  while (value < 0) usleep(1000);
  return mix(value, 1, length, 0);
}
