/* Gives a puppet its own copy of the state that the C and C++ libraries keep for a whole
 * process, and tells the runtime of the memory, files and threads that it acquires. */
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

/* Hooks `name`. The hook runs `before`, calls the library's function, and returns `after`,
 * which may use that function's result as `returned`. */
#define AROUND(result, name, parameters, arguments, before, after) \
  REAL(result, name, parameters);                                  \
  HOOK(result, name, parameters) {                                 \
    before;                                                        \
    result returned = real_##name arguments;                       \
    return after;                                                  \
  }

/* Memory. */
AROUND(void*, malloc, (size_t size), (size), , henson_allocated(returned, size))
AROUND(void*, calloc, (size_t n, size_t size), (n, size), , henson_allocated(returned, n* size))
AROUND(void*, aligned_alloc, (size_t to, size_t size), (to, size), ,
       henson_allocated(returned, size))
AROUND(int, posix_memalign, (void** block, size_t to, size_t size), (block, to, size), ,
       (returned || henson_allocated(*block, size), returned))
AROUND(void*, reallocarray, (void* block, size_t n, size_t size), (block, n, size),
       henson_handed_over(block), henson_allocated(returned, n* size))
AROUND(long, getdelim, (void** line, size_t* size, int end, void* from), (line, size, end, from),
       henson_handed_over(*line), returned)
HOOK(long, __getdelim, (void** line, size_t* size, int end, void* from)) {
  return hook_getdelim(line, size, end, from);
}
AROUND(long, getline, (void** line, size_t* size, void* from), (line, size, from),
       henson_handed_over(*line), returned)
AROUND(int, putenv, (char* setting), (setting),
       (henson_will_change(VARIABLES), henson_handed_over(setting)), returned)
AROUND(int, pthread_create, (void* thread, void* how, void* run, void* argument),
       (thread, how, run, argument), henson_thread_starting(),
       (returned || (henson_thread_started(*(uintptr_t*)thread), 0), returned))

#ifdef __cplusplus
/* Only `new[]` is tracked, since the C++ library itself frees much of what plain `new`
 * allocates. */
C_LINKAGE void* plain_new(size_t size) __asm__("_Znwm");
HOOK(void*, _Znam, (size_t size)) { return henson_allocated(plain_new(size), size); }
AROUND(int, _ZNSt6thread6detachEv, (void* thread), (thread),
       (henson_thread_starting(),
        *(uintptr_t*)thread && (henson_thread_started(*(uintptr_t*)thread), 0)),
       returned)
#endif

/* Files. A puppet may flush its standard streams and point them elsewhere, but not close them. */
REAL(int, fileno, (void*));
REAL(int, fflush, (void*));
REAL(int, fclose, (void*));
REAL(int, close, (int));
REAL(int, setvbuf, (void*, char*, int, size_t));

static int is_standard(void* stream) { return (unsigned)real_fileno(stream) <= 2; }

#define HOOK_OPENS(suffix)                                                                     \
  AROUND(void*, fopen##suffix, (const char* path, const char* mode), (path, mode), ,           \
         henson_stream_opened(returned))                                                       \
  AROUND(void*, tmpfile##suffix, (void), (), , henson_stream_opened(returned))                 \
  AROUND(void*, freopen##suffix, (const char* path, const char* mode, void* stream),           \
         (path, mode, stream), if (is_standard(stream)) henson_will_change(STREAMS), returned) \
  AROUND(int, creat##suffix, (const char* path, int mode), (path, mode), ,                     \
         henson_descriptor_opened(returned))                                                   \
  REAL(int, open##suffix, (const char*, int, ...));                                            \
  HOOK(int, open##suffix, (const char* path, int flags, int mode)) {                           \
    return henson_descriptor_opened(real_open##suffix(path, flags, mode));                     \
  }
HOOK_OPENS()
HOOK_OPENS(64)
AROUND(void*, fdopen, (int descriptor, const char* mode), (descriptor, mode),
       henson_descriptor_closing(descriptor),
       descriptor > 2 ? henson_stream_opened(returned) : returned)
AROUND(int, dup2, (int from, int to), (from, to),
       to <= 2 ? henson_will_change(STREAMS) : henson_descriptor_closing(to), returned)

HOOK(int, fclose, (void* stream)) {
  if (is_standard(stream)) return real_fflush(stream);
  return henson_stream_closing(stream), real_fclose(stream);
}
HOOK(int, close, (int descriptor)) {
  if ((unsigned)descriptor <= 2) return 0;
  return henson_descriptor_closing(descriptor), real_close(descriptor);
}

/* A puppet cannot change the buffers of the standard streams. They keep all puppets' lines in
 * order, and must outlive each puppet. */
HOOK(int, setvbuf, (void* stream, char* buffer, int mode, size_t size)) {
  return is_standard(stream) ? 0 : real_setvbuf(stream, buffer, mode, size);
}
REAL(void, setbuf, (void*, char*));
HOOK(void, setbuf, (void* stream, char* buffer)) {
  if (!is_standard(stream)) real_setbuf(stream, buffer);
}

AROUND(int, chdir, (const char* path), (path), henson_will_change(FOLDER), returned)
AROUND(int, fchdir, (int folder), (folder), henson_will_change(FOLDER), returned)

AROUND(int, setenv, (const char* name, const char* value, int replaces), (name, value, replaces),
       henson_will_change(VARIABLES), returned)
AROUND(int, unsetenv, (const char* name), (name), henson_will_change(VARIABLES), returned)
AROUND(int, clearenv, (void), (), henson_will_change(VARIABLES), returned)

/* Options. `getopt` keeps its place in another puppet's arguments until it is called with an
 * `optind` of 0, so a puppet's first call does that first. */
#ifdef HENSON_GETOPT
C_LINKAGE int henson_getopt_has_begun, option_index __asm__("optind");
#define HOOK_GETOPT(name)                                                                      \
  REAL(int, name, (int, char**, const char*, void*, int*));                                    \
  HOOK(int, name,                                                                              \
       (int count, char** words, const char* short_options, void* long_options, int* which)) { \
    if (!henson_getopt_has_begun++) {                                                          \
      int index = option_index;                                                                \
      option_index = 0, real_##name(1, words, short_options, long_options, which),             \
      option_index = index;                                                                    \
    }                                                                                          \
    return real_##name(count, words, short_options, long_options, which);                      \
  }
HOOK_GETOPT(getopt)
HOOK_GETOPT(__posix_getopt)
HOOK_GETOPT(getopt_long)
HOOK_GETOPT(getopt_long_only)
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
#define HOOK_SIGNAL(name, flags)                                                   \
  HOOK(void*, name, (int number, void* handle)) {                                  \
    struct action wanted = {handle, {0}, flags, 0}, before;                        \
    return henson_sigaction(number, &wanted, &before) ? (void*)-1 : before.handle; \
  }
HOOK_SIGNAL(signal, RESTARTS)
HOOK_SIGNAL(__sysv_signal, ONCE_AND_NESTED)
AROUND(unsigned, alarm, (unsigned seconds), (seconds), henson_will_set_timer(0), returned)
AROUND(int, setitimer, (int timer, void* wanted, void* before), (timer, wanted, before),
       henson_will_set_timer(timer), returned)

/* Random numbers, in the sequences that a process of its own would get. */
REAL(int, initstate_r, (unsigned, char*, size_t, void*));
REAL(int, setstate_r, (char*, void*));
REAL(int, srandom_r, (unsigned, void*));
REAL(int, random_r, (void*, int32_t*));

static struct {
  long generator[8];
  int32_t first_table[32];
  char* table;
  char is_locked;
} random_state;

static void lock_random_state(void) {
  while (__atomic_test_and_set(&random_state.is_locked, __ATOMIC_ACQUIRE)) continue;
  if (!random_state.table)
    real_initstate_r(1, random_state.table = (char*)random_state.first_table, 128,
                     random_state.generator);
}
#define WITH_RANDOM_STATE(work) \
  (lock_random_state(), work, __atomic_clear(&random_state.is_locked, __ATOMIC_RELEASE))

HOOK(long, random, (void)) {
  int32_t number;
  return WITH_RANDOM_STATE(real_random_r(random_state.generator, &number)), number;
}
HOOK(int, rand, (void)) {
  int32_t number;
  return WITH_RANDOM_STATE(real_random_r(random_state.generator, &number)), number;
}
HOOK(void, srandom, (unsigned seed)) {
  WITH_RANDOM_STATE(real_srandom_r(seed, random_state.generator));
}
HOOK(void, srand, (unsigned seed)) {
  WITH_RANDOM_STATE(real_srandom_r(seed, random_state.generator));
}
HOOK(char*, initstate, (unsigned seed, char* table, size_t size)) {
  WITH_RANDOM_STATE(real_initstate_r(seed, table, size, random_state.generator));
  return __atomic_exchange_n(&random_state.table, table, __ATOMIC_RELAXED);
}
HOOK(char*, setstate, (char* table)) {
  WITH_RANDOM_STATE(real_setstate_r(table, random_state.generator));
  return __atomic_exchange_n(&random_state.table, table, __ATOMIC_RELAXED);
}

static long rand48_state[4];
#define HOOK_RAND48(result, name)           \
  REAL(int, name##_r, (void*, result*));    \
  HOOK(result, name, (void)) {              \
    result number;                          \
    real_##name##_r(rand48_state, &number); \
    return number;                          \
  }
HOOK_RAND48(double, drand48)
HOOK_RAND48(long, lrand48)
HOOK_RAND48(long, mrand48)
REAL(int, srand48_r, (long, void*));
REAL(int, seed48_r, (unsigned short*, void*));
REAL(int, lcong48_r, (unsigned short*, void*));
HOOK(void, srand48, (long seed)) { real_srand48_r(seed, rand48_state); }
HOOK(void, lcong48, (unsigned short* all)) { real_lcong48_r(all, rand48_state); }
/* glibc keeps the former seed, which this returns, right after the current one. */
HOOK(unsigned short*, seed48, (unsigned short* seed)) {
  return real_seed48_r(seed, rand48_state), (unsigned short*)rand48_state + 3;
}

REAL(char*, strtok_r, (char*, const char*, char**));
HOOK(char*, strtok, (char* text, const char* ends)) {
  static char* rest;
  return real_strtok_r(text, ends, &rest);
}

/* The puppet gets its own C++ streams on the buffers that all share, so that its formats are
 * its own. */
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
