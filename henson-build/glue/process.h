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
C_LINKAGE void henson_thread_started(uintptr_t thread);
C_LINKAGE void henson_will_change(int what);
enum { FOLDER, STREAMS, VARIABLES };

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
AROUND(int, putenv, (char* setting), (setting),
       (henson_will_change(VARIABLES), henson_handed_over(setting)), given)
AROUND(int, pthread_create, (void* thread, void* how, void* run, void* argument),
       (thread, how, run, argument), henson_thread_starting(),
       (given || (henson_thread_started(*(uintptr_t*)thread), 0), given))

#ifdef __cplusplus
/* Only `new[]`: the library itself frees much of what plain `new` has given. */
C_LINKAGE void* plain_new(size_t size) __asm__("_Znwm");
HOOK(void*, _Znam, (size_t size)) { return henson_allocated(plain_new(size), size); }
AROUND(int, _ZNSt6thread6detachEv, (void* thread), (thread),
       (henson_thread_starting(),
        *(uintptr_t*)thread && (henson_thread_started(*(uintptr_t*)thread), 0)),
       given)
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

AROUND(int, setenv, (const char* name, const char* value, int replaces), (name, value, replaces),
       henson_will_change(VARIABLES), given)
AROUND(int, unsetenv, (const char* name), (name), henson_will_change(VARIABLES), given)
AROUND(int, clearenv, (void), (), henson_will_change(VARIABLES), given)

/* Options. Only a call with an index of 0 makes the library forget another run's. */
#ifdef HENSON_GETOPT
C_LINKAGE int henson_getopt_has_begun, option_index __asm__("optind");
#define PARSES_OPTIONS(name)                                                                  \
  REAL(int, name, (int, char**, const char*, void*, int*));                                   \
  HOOK(int, name, (int count, char** words, const char* letters, void* longer, int* which)) { \
    if (!henson_getopt_has_begun++) {                                                         \
      int index = option_index;                                                               \
      option_index = 0, real_##name(1, words, letters, longer, which), option_index = index;  \
    }                                                                                         \
    return real_##name(count, words, letters, longer, which);                                 \
  }
PARSES_OPTIONS(getopt)
PARSES_OPTIONS(__posix_getopt)
PARSES_OPTIONS(getopt_long)
PARSES_OPTIONS(getopt_long_only)
#endif

/* Signals and timers. This is `struct sigaction` and its flags, on x86-64 and AArch64 alike. */
struct action {
  void* handle;
  unsigned long mask[16];
  int flags;
  void* restorer;
};
enum { RESTARTS = 0x10000000, ONCE_AND_NESTED = (int)0xc0000000 };
C_LINKAGE int henson_sigaction(int number, const struct action* wanted, struct action* before);
C_LINKAGE void henson_will_set_timer(int timer);

HOOK(int, sigaction, (int number, const struct action* wanted, struct action* before)) {
  return henson_sigaction(number, wanted, before);
}
#define SETS_HANDLER(name, flags)                                                  \
  HOOK(void*, name, (int number, void* handle)) {                                  \
    struct action wanted = {handle, {0}, flags, 0}, before;                        \
    return henson_sigaction(number, &wanted, &before) ? (void*)-1 : before.handle; \
  }
SETS_HANDLER(signal, RESTARTS)
SETS_HANDLER(__sysv_signal, ONCE_AND_NESTED)
AROUND(unsigned, alarm, (unsigned seconds), (seconds), henson_will_set_timer(0), given)
AROUND(int, setitimer, (int timer, void* wanted, void* before), (timer, wanted, before),
       henson_will_set_timer(timer), given)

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
#include <istream>
#include <new>
#include <ostream>

#define OWN_STREAM(type, name, symbol)                           \
  extern std::type shared_##name __asm__("henson_real." symbol); \
  alignas(std::type) char own_##name[sizeof(std::type)] __asm__(symbol);
OWN_STREAM(istream, in, "_ZSt3cin")
OWN_STREAM(ostream, out, "_ZSt4cout")
OWN_STREAM(ostream, err, "_ZSt4cerr")
OWN_STREAM(ostream, log, "_ZSt4clog")

__attribute__((constructor(101))) static void make_streams() {
  static std::ios_base::Init& library __attribute__((unused)) = *new std::ios_base::Init;
  std::ostream* out = new (own_out) std::ostream(shared_out.rdbuf());
  (new (own_in) std::istream(shared_in.rdbuf()))->tie(out);
  (new (own_err) std::ostream(shared_err.rdbuf()))->setf(std::ios::unitbuf);
  new (own_log) std::ostream(shared_log.rdbuf());
}
#endif

/* File streams. The generated lines wrap each of their constructors that the program calls. */
#ifdef HENSON_FILE_STREAMS
#include <fstream>

C_LINKAGE void henson_file_stream_made(std::filebuf* buffer, void (*finish)(std::filebuf*, int));

static void finish_file(std::filebuf* buffer, int closes) {
  try {
    closes ? (void)buffer->close() : (void)buffer->pubsync();
  } catch (...) {
    /* The stream's destructor would keep quiet too. */
  }
}

static inline std::filebuf* buffer_of(std::filebuf* buffer) { return buffer; }
template <class Stream>
static std::filebuf* buffer_of(Stream* stream) {
  return stream->rdbuf();
}

#define CONSTRUCTS(type, name)                                      \
  REAL(void, name, (std::type*, void*, void*, void*));              \
  HOOK(void, name, (std::type * made, void* a, void* b, void* c)) { \
    real_##name(made, a, b, c);                                     \
    henson_file_stream_made(buffer_of(made), finish_file);          \
  }
#endif
