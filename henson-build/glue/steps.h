/* Support for the generated functions that call native steps. */
C_LINKAGE void henson_step_threw(const char* what);

C_LINKAGE void henson_flush_steps(void) { flush_files(); }

/* A step that tests `errno` must not find what another has left on the same thread. */
#ifdef HENSON_ERRNO
C_LINKAGE int* errno_place(void) __asm__("__errno_location");
#define CLEAR_ERRNO *errno_place() = 0;
#else
#define CLEAR_ERRNO
#endif

C_LINKAGE void henson_fail(const char* message, size_t length) __attribute__((noreturn));

/* A copy of an input, for a routine that may write to it. */
static inline void* copied(const void* input, size_t bytes) {
  static const char message[] = "there is not enough memory for a copy of its input";
  void* copy = __builtin_malloc(bytes + 1);
  if (!copy) henson_fail(message, sizeof message - 1);
  return __builtin_memcpy(copy, input, bytes);
}

/* A shaped argument as its routine gets it, until the end of the block. The runtime's
 * `native_array.rs` describes these functions. Each returns 0 if the step has failed. */
struct native_array {
  void* first;
  ptrdiff_t extents[7], strides[7];
  const void* original;
  char is_copy, is_written;
};
#define NATIVE_ARRAY(name) struct native_array name __attribute__((cleanup(henson_step_close)))
C_LINKAGE char henson_step_open(struct native_array* array, const void* argument, unsigned free,
                                char must_copy, char is_written);
C_LINKAGE void henson_step_close(struct native_array* array);
C_LINKAGE char henson_step_stride_fits(size_t stride, size_t most, const char* name);
C_LINKAGE char henson_step_has_bound(const struct native_array* array, size_t axis, int64_t value,
                                     const char* declaration, const char* name);

/* A step that opens Fortran's units holds this lock, so that two threads never open the same
 * one. A pthread mutex that is all zeros is unlocked. */
REAL(int, pthread_mutex_lock, (void*));
REAL(int, pthread_mutex_unlock, (void*));
static long units_mutex[8];
static inline void release_units(int* held) { (void)held, real_pthread_mutex_unlock(units_mutex); }
#define OWN_UNITS \
  int held __attribute__((cleanup(release_units))) = real_pthread_mutex_lock(units_mutex);

/* The captured streams have no descriptors, so `fileno` and `freopen` act on the process's real
 * streams. */
extern void* job_stdout __asm__("henson_real.stdout");
extern void* job_stderr __asm__("henson_real.stderr");
static void* uncaptured(void* stream) {
  return stream == henson_stream(1) ? job_stdout : stream == henson_stream(2) ? job_stderr : stream;
}
REAL(int, fileno, (void*));
HOOK(int, fileno, (void* stream)) { return real_fileno(uncaptured(stream)); }
#define REOPENS(name)                                                     \
  REAL(void*, name, (const char*, const char*, void*));                   \
  HOOK(void*, name, (const char* path, const char* mode, void* stream)) { \
    return real_##name(path, mode, uncaptured(stream)) ? stream : 0;      \
  }
REOPENS(freopen)
REOPENS(freopen64)
