/* Wrappers around the C library's calls on files, which tell the runtime's `files/` of each.
 *
 * A static link reaches them through `--wrap`. In a dynamic one they have the calls' own names, so
 * that shared libraries reach them too. A line for each call follows this header.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/fcntl.h>

void henson_will_open(int folder, const char* path, int flags);

/* The link asks for this, so that it takes the wrappers from an archive. */
const char henson_wraps_files = 1;

#ifdef HENSON_STATIC
#define WRAPS(result, name, parameters, arguments, before) \
  result __real_##name parameters;                         \
  result __wrap_##name parameters {                        \
    before;                                                \
    return __real_##name arguments;                        \
  }
#else
#define WRAPS(result, name, parameters, arguments, before) \
  result name parameters {                                 \
    static result(*_Atomic real) parameters;               \
    if (!real) real = dlsym(RTLD_NEXT, #name);             \
    before;                                                \
    return real arguments;                                 \
  }
#endif

enum { AFRESH = O_WRONLY | O_TRUNC };

static void will_open_stream(const char* path, const char* mode) {
  int flags = *mode == 'r' ? O_RDONLY : *mode == 'a' ? O_WRONLY | O_APPEND : AFRESH;
  for (; *mode && *mode != ','; ++mode)
    if (*mode == '+') flags = (flags & ~O_ACCMODE) | O_RDWR;
  henson_will_open(AT_FDCWD, path, flags);
}

#define OPEN(name)                                                               \
  WRAPS(int, name, (const char* path, int flags, int mode), (path, flags, mode), \
        henson_will_open(AT_FDCWD, path, flags))
#define OPENAT(name)                                                                         \
  WRAPS(int, name, (int at, const char* path, int flags, int mode), (at, path, flags, mode), \
        henson_will_open(at, path, flags))
#define CREAT(name)                                            \
  WRAPS(int, name, (const char* path, int mode), (path, mode), \
        henson_will_open(AT_FDCWD, path, AFRESH))
#define FOPEN(name)                                                      \
  WRAPS(void*, name, (const char* path, const char* mode), (path, mode), \
        will_open_stream(path, mode))
#define FREOPEN(name)                                                                          \
  WRAPS(void*, name, (const char* path, const char* mode, void* stream), (path, mode, stream), \
        will_open_stream(path, mode))
#define UNLINK(name) \
  WRAPS(int, name, (const char* path), (path), henson_will_open(AT_FDCWD, path, AFRESH))
#define UNLINKAT(name)                                                       \
  WRAPS(int, name, (int at, const char* path, int flags), (at, path, flags), \
        henson_will_open(at, path, AFRESH))
#define RENAMEAT(name)                                                                         \
  WRAPS(int, name, (int at, const char* from, int into, const char* to), (at, from, into, to), \
        (henson_will_open(at, from, O_RDWR), henson_will_open(into, to, AFRESH)))
