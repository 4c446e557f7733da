/* Makes a program a puppet: its way in, its ways out, and the bounds of its static data. */
typedef int main_function(int, char**, char**);
typedef void handler(void*);

C_LINKAGE void henson_exit(int code) __attribute__((noreturn));
C_LINKAGE int henson_at_exit(handler* run, void* argument, int any_thread);
C_LINKAGE void henson_free(void* block);
C_LINKAGE void* henson_realloc(void* block, size_t size);
C_LINKAGE void henson_puppet_threw(const char* what);

HOOK(void, exit, (int code)) { henson_exit(code); }
HOOK(void, _exit, (int code)) { henson_exit(code); }
HOOK(void, _Exit, (int code)) { henson_exit(code); }
HOOK(void, quick_exit, (int code)) { henson_exit(code); }

HOOK(int, atexit, (handler * run)) { return !henson_at_exit(run, 0, 1); }
HOOK(int, __cxa_atexit, (handler * run, void* argument, void* unit)) {
  return (void)unit, !henson_at_exit(run, argument, 1);
}

#ifdef HENSON_OPENMP
#include "openmp.h"
#define IS_OPENMP_THREAD as_worker.words[0]
#else
#define IS_OPENMP_THREAD 0
#endif

/* The puppet's own thread ends when it does, and the threads that it starts end by themselves.
 * OpenMP's outlive it, and have their data reset. */
REAL(int, __cxa_thread_atexit_impl, (handler*, void*, void*));
HOOK(int, __cxa_thread_atexit_impl, (handler * run, void* argument, void* unit)) {
  return IS_OPENMP_THREAD || henson_at_exit(run, argument, 0)
             ? 0
             : real___cxa_thread_atexit_impl(run, argument, unit);
}
HOOK(int, __cxa_thread_atexit, (handler * run, void* argument, void* unit)) {
  return hook___cxa_thread_atexit_impl(run, argument, unit);
}

/* The runtime learns of every saved array that is freed. */
HOOK(void, free, (void* block)) { henson_free(block); }
HOOK(void*, realloc, (void* block, size_t size)) { return henson_realloc(block, size); }

/* Each form of `delete` falls back as the standard says, since a program may replace only some. */
#define DELETES(name, fallback)                         \
  HOOK(void, name, (void* block, size_t a, size_t b)) { \
    fallback;                                           \
    (void)a, (void)b;                                   \
  }
DELETES(_ZdlPv, hook_free(block))
DELETES(_ZdaPv, hook__ZdlPv(block, 0, 0))
DELETES(_ZdlPvm, hook__ZdlPv(block, 0, 0))
DELETES(_ZdaPvm, hook__ZdaPv(block, 0, 0))
DELETES(_ZdlPvSt11align_val_t, hook_free(block))
DELETES(_ZdaPvSt11align_val_t, hook__ZdlPvSt11align_val_t(block, a, 0))
DELETES(_ZdlPvmSt11align_val_t, hook__ZdlPvSt11align_val_t(block, b, 0))
DELETES(_ZdaPvmSt11align_val_t, hook__ZdaPvSt11align_val_t(block, b, 0))

#include "process.h"
#include "settings.h"

#ifdef HENSON_RUST_MPI
/* The mpi crate gives no universe to a program that finds MPI initialised. */
static int has_initialised;
REAL(int, MPI_Init_thread, (void*, void*, int, int*));
HOOK(int, MPI_Initialized, (int* answer)) { return *answer = has_initialised, 0; }
HOOK(int, MPI_Init_thread, (void* count, void* words, int wanted, int* level)) {
  return has_initialised = 1, real_MPI_Init_thread(count, words, wanted, level);
}
#endif

/* Empty sections, which the linker script puts on both sides of each kind of data. */
#define MARK(name, flags, type)                                                                  \
  __asm__(".pushsection henson." #name "," flags "\n.balign 8\n.globl " #name "\n.hidden " #name \
          "\n.type " #name "," type "\n" #name ":\n.popsection");
#define BOUNDS(storage, name, flags, type) \
  MARK(henson_##name##_start, flags, type) \
  MARK(henson_##name##_end, flags, type)   \
  C_LINKAGE storage char henson_##name##_start[], henson_##name##_end[];
#define PLAIN

BOUNDS(PLAIN, data, "\"aw\",%progbits", "%object")
BOUNDS(PLAIN, bss, "\"aw\",%nobits", "%object")
BOUNDS(PLAIN, init, "\"aw\",%progbits", "%object")
BOUNDS(PLAIN, fini, "\"aw\",%progbits", "%object")
BOUNDS(__thread, tdata, "\"awT\",%progbits", "%tls_object")
BOUNDS(__thread, tbss, "\"awT\",%nobits", "%tls_object")
#ifdef HENSON_LARGE
BOUNDS(PLAIN, ldata, "\"awl\",%progbits", "%object")
BOUNDS(PLAIN, lbss, "\"awl\",%nobits", "%object")
#endif

/* Three pairs of bounds for initialised data, then three for zeroed. */
static void regions(char* (*bounds)[2]) {
#define GIVE(index, name) \
  bounds[index][0] = henson_##name##_start, bounds[index][1] = henson_##name##_end
  GIVE(0, data), GIVE(1, tdata), GIVE(3, bss), GIVE(4, tbss);
#ifdef HENSON_LARGE
  GIVE(2, ldata), GIVE(5, lbss);
#endif
}

C_LINKAGE int program_main(int, char**, char**) __asm__("main");

static int run(int count, char** words, char** environment) {
  CATCHING(henson_puppet_threw, return program_main(count, words, environment))
  return 1;
}

static int construct(int count, char** words, char** environment) {
  main_function** each = (main_function**)henson_init_start;
  CATCHING(henson_puppet_threw,
           while ((uintptr_t)each < (uintptr_t)henson_init_end)(*each++)(count, words, environment))
  return 0;
}

static void destruct(void) {
  handler** each = (handler**)henson_fini_end;
  while ((uintptr_t)each > (uintptr_t)henson_fini_start) (*--each)(0);
}

#if defined(HENSON_FORTRAN) || defined(HENSON_FILES)
#define FLUSH flush_files
#else
#define FLUSH 0
#endif

#ifdef HENSON_EXCEPTIONS
static void* exceptions(void) { return abi::__cxa_get_globals(); }
#else
#define exceptions 0
#endif

#ifdef HENSON_OPENMP
C_LINKAGE int omp_in_parallel(void);
#else
#define omp_in_parallel 0
#endif

/* The runtime's `Program`. */
struct program {
  main_function *run, *construct;
  void (*destruct)(void);
  void (*regions)(char* (*)[2]);
  void (*flush)(void);
  void* (*exception_record)(void);
  int (*in_parallel)(void);
  void (*exchange)(void*);
  const char* stateful_libraries;
  unsigned flags, mpi;
};
enum { FRESH = 1, FLOATING = 2, CHDIR = 8, GETOPT = 16, SHARED = 32 };
enum { ENVIRONMENT = 1 << 8, TRUSTED = 1 << 9 };

/* Sealing gives it the puppet's name. */
#define PROGRAM(flags, mpi)                                  \
  C_LINKAGE const struct program henson_program;             \
  const struct program henson_program = {run,                \
                                         construct,          \
                                         destruct,           \
                                         regions,            \
                                         FLUSH,              \
                                         exceptions,         \
                                         omp_in_parallel,    \
                                         exchange_settings,  \
                                         STATEFUL_LIBRARIES, \
                                         flags,              \
                                         mpi};
