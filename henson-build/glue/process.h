/* Gives a puppet its own copy of what the C and C++ libraries keep for a whole process, and tells
 * the runtime what it takes from them.
 */
C_LINKAGE void* henson_allocated(void* block, size_t size);
C_LINKAGE void henson_handed_over(void* block);
C_LINKAGE void* henson_stream_opened(void* stream);
C_LINKAGE void henson_stream_closing(void* stream);
C_LINKAGE int henson_descriptor_opened(int descriptor);
C_LINKAGE void henson_descriptor_closing(int descriptor);
C_LINKAGE void henson_thread_starting(void);
C_LINKAGE void henson_will_change(int what);
enum { FOLDER, STREAMS };

/* Hooks `name`: `before`, and then the result of `after` on what the library's own function gives.
 */
#define AROUND(result, name, parameters, arguments, before, after) \
  REAL(result, name, parameters);                                  \
  HOOK(result, name, parameters) {                                 \
    before;                                                        \
    result given = real_##name arguments;                          \
    return after;                                                  \
  }

/* Memory. */
AROUND(void*, malloc, (size_t size), (size), , henson_allocated(given, size))
AROUND(void*, calloc, (size_t n, size_t size), (n, size), , henson_allocated(given, n* size))
AROUND(void*, aligned_alloc, (size_t to, size_t size), (to, size), , henson_allocated(given, size))
AROUND(int, posix_memalign, (void** block, size_t to, size_t size), (block, to, size), ,
       (given || henson_allocated(*block, size), given))
AROUND(void*, reallocarray, (void* block, size_t n, size_t size), (block, n, size),
       henson_handed_over(block), henson_allocated(given, n* size))
AROUND(long, getdelim, (void** line, size_t* size, int end, void* from), (line, size, end, from),
       henson_handed_over(*line), given)
HOOK(long, __getdelim, (void** line, size_t* size, int end, void* from)) {
  return hook_getdelim(line, size, end, from);
}
AROUND(long, getline, (void** line, size_t* size, void* from), (line, size, from),
       henson_handed_over(*line), given)
AROUND(int, putenv, (char* setting), (setting), henson_handed_over(setting), given)
AROUND(int, pthread_create, (void* thread, void* how, void* run, void* argument),
       (thread, how, run, argument), henson_thread_starting(), given)

#ifdef __cplusplus
/* Only `new[]`: the library itself frees much of what plain `new` has given. */
C_LINKAGE void* plain_new(size_t size) __asm__("_Znwm");
HOOK(void*, _Znam, (size_t size)) { return henson_allocated(plain_new(size), size); }
AROUND(int, _ZNSt6thread6detachEv, (void* thread), (thread), henson_thread_starting(), given)
#endif

/* Files. A puppet may flush its standard streams and point them elsewhere, but not close them. */
REAL(int, fileno, (void*));
REAL(int, fflush, (void*));
REAL(int, fclose, (void*));
REAL(int, close, (int));
REAL(int, setvbuf, (void*, char*, int, size_t));

static int is_standard(void* stream) { return (unsigned)real_fileno(stream) <= 2; }

#define OPENS(suffix)                                                                       \
  AROUND(void*, fopen##suffix, (const char* path, const char* mode), (path, mode), ,        \
         henson_stream_opened(given))                                                       \
  AROUND(void*, tmpfile##suffix, (void), (), , henson_stream_opened(given))                 \
  AROUND(void*, freopen##suffix, (const char* path, const char* mode, void* stream),        \
         (path, mode, stream), if (is_standard(stream)) henson_will_change(STREAMS), given) \
  AROUND(int, creat##suffix, (const char* path, int mode), (path, mode), ,                  \
         henson_descriptor_opened(given))                                                   \
  REAL(int, open##suffix, (const char*, int, ...));                                         \
  HOOK(int, open##suffix, (const char* path, int flags, int mode)) {                        \
    return henson_descriptor_opened(real_open##suffix(path, flags, mode));                  \
  }
OPENS()
OPENS(64)
AROUND(void*, fdopen, (int descriptor, const char* mode), (descriptor, mode),
       henson_descriptor_closing(descriptor), descriptor > 2 ? henson_stream_opened(given) : given)
AROUND(int, dup2, (int from, int to), (from, to),
       to <= 2 ? henson_will_change(STREAMS) : henson_descriptor_closing(to), given)

HOOK(int, fclose, (void* stream)) {
  if (is_standard(stream)) return real_fflush(stream);
  return henson_stream_closing(stream), real_fclose(stream);
}
HOOK(int, close, (int descriptor)) {
  if ((unsigned)descriptor <= 2) return 0;
  return henson_descriptor_closing(descriptor), real_close(descriptor);
}

/* All puppets' lines stay in order, and in a buffer that outlives each of them. */
HOOK(int, setvbuf, (void* stream, char* buffer, int mode, size_t size)) {
  return is_standard(stream) ? 0 : real_setvbuf(stream, buffer, mode, size);
}
REAL(void, setbuf, (void*, char*));
HOOK(void, setbuf, (void* stream, char* buffer)) {
  if (!is_standard(stream)) real_setbuf(stream, buffer);
}

AROUND(int, chdir, (const char* path), (path), henson_will_change(FOLDER), given)
AROUND(int, fchdir, (int folder), (folder), henson_will_change(FOLDER), given)

/* Random numbers, in the sequences that a process of its own would get. */
REAL(int, initstate_r, (unsigned, char*, size_t, void*));
REAL(int, setstate_r, (char*, void*));
REAL(int, srandom_r, (unsigned, void*));
REAL(int, random_r, (void*, int32_t*));

static struct {
  long generator[8];
  int32_t first_table[32];
  char* table;
  char is_taken;
} dice;

static void take_dice(void) {
  while (__atomic_test_and_set(&dice.is_taken, __ATOMIC_ACQUIRE)) continue;
  if (!dice.table) real_initstate_r(1, dice.table = (char*)dice.first_table, 128, dice.generator);
}
#define WITH_DICE(work) (take_dice(), work, __atomic_clear(&dice.is_taken, __ATOMIC_RELEASE))

HOOK(long, random, (void)) {
  int32_t number;
  return WITH_DICE(real_random_r(dice.generator, &number)), number;
}
HOOK(int, rand, (void)) {
  int32_t number;
  return WITH_DICE(real_random_r(dice.generator, &number)), number;
}
HOOK(void, srandom, (unsigned seed)) { WITH_DICE(real_srandom_r(seed, dice.generator)); }
HOOK(void, srand, (unsigned seed)) { WITH_DICE(real_srandom_r(seed, dice.generator)); }
HOOK(char*, initstate, (unsigned seed, char* table, size_t size)) {
  WITH_DICE(real_initstate_r(seed, table, size, dice.generator));
  return __atomic_exchange_n(&dice.table, table, __ATOMIC_RELAXED);
}
HOOK(char*, setstate, (char* table)) {
  WITH_DICE(real_setstate_r(table, dice.generator));
  return __atomic_exchange_n(&dice.table, table, __ATOMIC_RELAXED);
}

static long dice48[4];
#define DRAWS(result, name)              \
  REAL(int, name##_r, (void*, result*)); \
  HOOK(result, name, (void)) {           \
    result number;                       \
    real_##name##_r(dice48, &number);    \
    return number;                       \
  }
DRAWS(double, drand48)
DRAWS(long, lrand48)
DRAWS(long, mrand48)
REAL(int, srand48_r, (long, void*));
REAL(int, seed48_r, (unsigned short*, void*));
REAL(int, lcong48_r, (unsigned short*, void*));
HOOK(void, srand48, (long seed)) { real_srand48_r(seed, dice48); }
HOOK(void, lcong48, (unsigned short* all)) { real_lcong48_r(all, dice48); }
/* The seed before lies right after the seed. */
HOOK(unsigned short*, seed48, (unsigned short* seed)) {
  return real_seed48_r(seed, dice48), (unsigned short*)dice48 + 3;
}

REAL(char*, strtok_r, (char*, const char*, char**));
HOOK(char*, strtok, (char* text, const char* ends)) {
  static char* rest;
  return real_strtok_r(text, ends, &rest);
}

/* Standard streams of its own, on the buffers that all share, keep their formats apart. */
#if defined(__cplusplus) && !defined(HENSON_COUT)
#include <new>
#include <ostream>

#define OWN_STREAM(name, symbol)                                    \
  extern std::ostream shared_##name __asm__("henson_real." symbol); \
  alignas(std::ostream) char own_##name[sizeof(std::ostream)] __asm__(symbol);
OWN_STREAM(out, "_ZSt4cout")
OWN_STREAM(err, "_ZSt4cerr")
OWN_STREAM(log, "_ZSt4clog")

__attribute__((constructor(101))) static void make_streams() {
  static std::ios_base::Init& library __attribute__((unused)) = *new std::ios_base::Init;
  new (own_out) std::ostream(shared_out.rdbuf());
  (new (own_err) std::ostream(shared_err.rdbuf()))->setf(std::ios::unitbuf);
  new (own_log) std::ostream(shared_log.rdbuf());
}
#endif
