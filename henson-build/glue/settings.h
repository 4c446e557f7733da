/* Gives a puppet its own locale, umask and OpenMP settings, which libraries keep for a whole
 * process. The runtime calls `exchange_settings` before and after each of the puppet's turns,
 * with storage that is zeroed at a fresh start. */
#if defined(HENSON_LOCALE) || defined(HENSON_UMASK) || defined(HENSON_OPENMP_SETTINGS)

#ifdef HENSON_CPP_LOCALE
#include <locale>
#endif

struct settings {
  char is_filled, locales[5][64];
  unsigned mask;
  int threads, is_dynamic, levels, schedule, chunk;
  void* cpp_locale;
};

REAL(char*, setlocale, (int, const char*));
REAL(char*, strncpy, (char*, const char*, size_t));
REAL(int, strncmp, (const char*, const char*, size_t));
REAL(unsigned, umask, (unsigned));
REAL(char*, getenv, (const char*));
REAL(int, atoi, (const char*));

/* Swaps the value that is in force with the one that `other` holds. */
#define EXCHANGE(field, now, set)                                      \
  do {                                                                 \
    int before = now;                                                  \
    if (other->is_filled && before != other->field) set(other->field); \
    other->field = before;                                             \
  } while (0)

static inline void exchange_locales(struct settings* other) {
  /* The categories for characters, numbers, times, collation and money are 0 to 4. A shared library
   * that all puppets use, such as Python, sets the first once for all of them. */
#ifdef HENSON_SHARED
  const int first = 1;
#else
  const int first = 0;
#endif
  char before[5][64];
  for (int kind = first; kind < 5; ++kind) real_strncpy(before[kind], real_setlocale(kind, 0), 64);
#ifdef HENSON_CPP_LOCALE
  std::locale now, *kept = (std::locale*)&other->cpp_locale;
  if (!other->is_filled) new (kept) std::locale;
  if (*kept != now) *kept = std::locale::global(*kept);
#endif
  for (int kind = first; kind < 5; ++kind) {
    char* name = other->locales[kind];
    if (other->is_filled && !name[63] && real_strncmp(name, real_setlocale(kind, 0), 64))
      real_setlocale(kind, name);
    __builtin_memcpy(name, before[kind], 64);
  }
}

#ifdef HENSON_OPENMP_SETTINGS
C_LINKAGE int omp_get_max_threads(void), omp_get_dynamic(void), omp_get_max_active_levels(void);
C_LINKAGE void omp_set_num_threads(int), omp_set_dynamic(int), omp_set_max_active_levels(int);
C_LINKAGE void omp_get_schedule(int*, int*), omp_set_schedule(int, int);
#endif

static void exchange_settings(void* storage) {
  struct settings* other = (struct settings*)storage;
#ifdef HENSON_LOCALE
  exchange_locales(other);
#endif
#ifdef HENSON_UMASK
  unsigned mask = real_umask(other->is_filled ? other->mask : 077);
  if (!other->is_filled) real_umask(mask);
  other->mask = mask;
#endif
#ifdef HENSON_OPENMP_SETTINGS
  EXCHANGE(threads, omp_get_max_threads(), omp_set_num_threads);
  /* OpenMP has read the job's environment, and not yet the puppet's `env`. */
  const char* wanted = other->is_filled ? 0 : real_getenv("OMP_NUM_THREADS");
  if (wanted && real_atoi(wanted) > 0) omp_set_num_threads(real_atoi(wanted));
  EXCHANGE(is_dynamic, omp_get_dynamic(), omp_set_dynamic);
  EXCHANGE(levels, omp_get_max_active_levels(), omp_set_max_active_levels);

  int schedule, chunk;
  omp_get_schedule(&schedule, &chunk);
  if (other->is_filled) omp_set_schedule(other->schedule, other->chunk);
  other->schedule = schedule, other->chunk = chunk;
#endif
  other->is_filled = 1;
}
#else
#define exchange_settings 0
#endif
