/* Wrappers around the C library's calls that use files or start programs. They tell the runtime's
 * `files/` of each, so that the journal knows what an item depends on.
 *
 * A static link reaches them through `--wrap`. In a dynamic one they have the calls' own names, so
 * that shared libraries reach them too. `preload.h` compiles them once more, for child processes.
 * The build adds a line for each call after this header.
 *
 * The C library's own headers would clash with these definitions, so only the kernel's are used.
 */
#define _GNU_SOURCE
#include <asm/stat.h>
#include <asm/unistd.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

long syscall(long number, ...);
void* malloc(size_t size);
void free(void* block);
extern char** environ;

/* `path` is relative to the descriptor `folder`. */
void henson_will_open(int folder, const char* path, int flags);
void henson_will_list(int folder, const char* path);

/* A channel is `LIBRARY:LOG`: what a child process preloads, and where that reports its files.
 * This writes the one for a child that starts now, and returns 0 if that child is not watched.
 */
enum { CHANNEL_SIZE = 1024 };
int henson_child_channel(char channel[CHANNEL_SIZE]);
#define CHANNEL_IS "HENSON_FILES="
#define PRELOAD_IS "LD_PRELOAD="

#ifdef HENSON_STATIC
#define WRAPPER(name) __wrap_##name
#define FIND_REAL(result, name, parameters) \
  extern result __real_##name parameters;   \
  result(*real) parameters = __real_##name
#else
#define WRAPPER(name) name
#define FIND_REAL(result, name, parameters) \
  static result(*_Atomic real) parameters;  \
  if (!real) real = dlsym(RTLD_NEXT, #name)
#endif

#define WRAPS(result, name, parameters, arguments, before) \
  result WRAPPER(name) parameters {                        \
    FIND_REAL(result, name, parameters);                   \
    before;                                                \
    return real arguments;                                 \
  }

/* The log of child processes. `src/files/children.rs` reads it, and explains each event. */

enum event { OPENS, LISTS, STARTS, CANNOT_START, HAS_STARTED };
enum { ABSENT = -1, NOT_A_FILE = -2 };
enum { FILE_TYPE = 0170000, REGULAR = 0100000 };

/* Writes the absolute form of `path` with its NUL. Returns its length, or 0 if it has none. */
static size_t resolve(int folder, const char* path, char whole[2 * PATH_MAX]) {
  long start = 0;
  if (*path != '/' && folder == AT_FDCWD) {
    start = syscall(__NR_getcwd, whole, PATH_MAX);
  } else if (*path != '/') {
    char link[32] = "/proc/self/fd/";
    char* digit = link + strlen(link);
    for (int rest = folder; rest > 0; rest /= 10) ++digit;
    for (int rest = folder; rest > 0; rest /= 10) *--digit = '0' + rest % 10;
    if (folder == 0) *digit = '0';
    start = syscall(__NR_readlinkat, AT_FDCWD, link, whole, PATH_MAX - 1) + 1;
  }
  if ((*path != '/' && start <= 0) || strlen(path) >= PATH_MAX) return 0;
  if (start > 0) whole[start - 1] = '/';
  return stpcpy(whole + start, path) - whole;
}

/* Appends one record to the log. It takes no lock and no memory, so a forked child may call it. */
static void report(const char* channel, int event, int folder, const char* path, int flags) {
  struct {
    int64_t event, flags, process, size, modified, length;
    char path[2 * PATH_MAX];
  } record;
  const char* log = strchr(channel, ':');
  if (!log || !path) return;
  int outer_errno = errno;
  record.event = event, record.flags = flags, record.process = syscall(__NR_getpid);
  record.size = ABSENT, record.modified = 0;
  if (event == OPENS || event == LISTS) {
    record.length = resolve(folder, path, record.path);
  } else {
    record.length = strnlen(path, PATH_MAX);
    memcpy(record.path, path, record.length);
  }
  struct stat file;
  if (event == LISTS) {
    int64_t now[2];
    syscall(__NR_clock_gettime, 0, now);
    record.size = 0, record.modified = now[0] * 1000000000 + now[1];
  } else if (event == OPENS && !syscall(__NR_newfstatat, folder, path, &file, 0)) {
    record.size = (file.st_mode & FILE_TYPE) == REGULAR ? file.st_size : NOT_A_FILE;
    record.modified = file.st_mtime * 1000000000 + file.st_mtime_nsec;
  }
  if (record.length > 0 && record.size != NOT_A_FILE) {
    /* Programs close descriptors that they do not know, so the log is opened for each record. */
    long descriptor = syscall(__NR_openat, AT_FDCWD, log + 1, O_WRONLY | O_APPEND | O_CLOEXEC);
    long length = sizeof record - sizeof record.path + record.length;
    if (descriptor >= 0 && syscall(__NR_write, descriptor, &record, length) != length)
      /* The runtime takes a missing log for one that is not complete. */
      syscall(__NR_unlinkat, AT_FDCWD, log + 1, 0);
    if (descriptor >= 0) syscall(__NR_close, descriptor);
  }
  errno = outer_errno;
}

/* Says that the files of `name` cannot be seen: it is a start that no library ever confirms. */
static void will_hide_files(const char* name) {
  char channel[CHANNEL_SIZE];
  if (henson_child_channel(channel)) report(channel, STARTS, 0, name, 0);
}

#ifndef HENSON_PRELOAD
void henson_install_glue(const char* library, size_t size, __typeof__(report)* report);
extern const char henson_library[], henson_library_end[];

/* The link asks for this, so that it takes the wrappers from an archive. */
const char henson_wraps_files = 1;

__attribute__((constructor)) static void install(void) {
  henson_install_glue(henson_library, henson_library_end - henson_library, report);
}

#define EMBED_LIBRARY(path)                                      \
  __asm__(".pushsection .rodata\nhenson_library: .incbin " #path \
          "\nhenson_library_end:\n.popsection");
#endif

/* Files. */

enum { AFRESH = O_WRONLY | O_TRUNC };

static void will_open_stream(const char* path, const char* mode) {
  int flags = *mode == 'r' ? O_RDONLY : *mode == 'a' ? O_WRONLY | O_APPEND : AFRESH;
  for (; *mode && *mode != ','; ++mode)
    if (*mode == '+') flags = (flags & ~O_ACCMODE) | O_RDWR;
  henson_will_open(AT_FDCWD, path, flags);
}

static void will_rename(int at, const char* from, int into, const char* to) {
  henson_will_open(at, from, O_RDWR);
  henson_will_open(into, to, AFRESH);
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
/* `renameat2` has the flags, and `renameat` ignores them. */
#define RENAMEAT(name)                                                              \
  WRAPS(int, name, (int at, const char* from, int into, const char* to, int flags), \
        (at, from, into, to, flags), will_rename(at, from, into, to))

/* A program that only tests for a file acts on the answer, so the test counts as a read. */

#define ACCESS(name)                                           \
  WRAPS(int, name, (const char* path, int mode), (path, mode), \
        henson_will_open(AT_FDCWD, path, O_RDONLY))
#define ACCESSAT(name)                                                                       \
  WRAPS(int, name, (int at, const char* path, int mode, int flags), (at, path, mode, flags), \
        henson_will_open(at, path, O_RDONLY))
#define XSTAT(name)                                                                        \
  WRAPS(int, name, (int version, const char* path, void* status), (version, path, status), \
        henson_will_open(AT_FDCWD, path, O_RDONLY))
/* Before glibc 2.33, the shared C library has only the `__xstat` forms. */
#if __GLIBC_PREREQ(2, 33) || defined(HENSON_STATIC)
#define STAT(name)                                                   \
  WRAPS(int, name, (const char* path, void* status), (path, status), \
        henson_will_open(AT_FDCWD, path, O_RDONLY))
#else
#define STAT(name)
#endif

/* The names in folders. */

#define FDOPENDIR(name) WRAPS(void*, name, (int folder), (folder), henson_will_list(folder, "."))
#define SCANDIR(name)                                                          \
  WRAPS(int, name, (const char* path, void* names, void* filter, void* order), \
        (path, names, filter, order), henson_will_list(AT_FDCWD, path))

/* The start of `glob_t`, with room for the rest. */
struct matches {
  size_t count;
  char** paths;
  void* rest[8];
};
enum { GLOB_SYNTAX = 1 << 6 | 1 << 10 | 1 << 12 };
void globfree(struct matches* matches);
int WRAPPER(glob)(const char* pattern, int flags, void* on_error, struct matches* matches);

/* `glob` lists each folder that matches all of `pattern` but its last part. */
static void will_glob(const char* pattern, int flags) {
  const char* slash = strrchr(pattern, '/');
  char folder[strlen(pattern) + 2];
  strcpy(folder, slash ? pattern : ".");
  if (slash) folder[slash == pattern ? 1 : slash - pattern] = 0;
  struct matches found;
  if (!strpbrk(folder, "*?[{~\\")) {
    henson_will_list(AT_FDCWD, folder);
  } else if (!WRAPPER(glob)(folder, flags & GLOB_SYNTAX, 0, &found)) {
    for (size_t at = 0; at < found.count; ++at) henson_will_list(AT_FDCWD, found.paths[at]);
    globfree(&found);
  }
}

#define GLOB(name)                                                                            \
  WRAPS(int, name, (const char* pattern, int flags, void* on_error, struct matches* matches), \
        (pattern, flags, on_error, matches), will_glob(pattern, flags))
/* A call whose files no wrapper can see. It has at most four arguments. */
#define OPAQUE(name) \
  WRAPS(void*, name, (void* a, void* b, void* c, void* d), (a, b, c, d), will_hide_files(#name))

/* Programs. Each gets the channel in its environment, and preloads the library. */

typedef char* const* strings;

static size_t count_of(strings list) {
  size_t count = 0;
  while (list && list[count]) ++count;
  return count;
}

static const char* value_in(strings variables, const char* prefix) {
  for (; variables && *variables; ++variables)
    if (!strncmp(*variables, prefix, strlen(prefix))) return *variables + strlen(prefix);
  return "";
}

/* Makes `list` a copy of `variables` with our two in it, whose text goes into `text`. */
static void add_channel(strings variables, const char* channel, char** list, char* text) {
  const char* preloaded = value_in(variables, PRELOAD_IS);
  *list++ = text;
  text = stpcpy(stpcpy(text, CHANNEL_IS), channel) + 1;
  *list++ = text;
  char* end = stpcpy(stpcpy(text, PRELOAD_IS), preloaded);
  char* library = *preloaded ? stpcpy(end, ":") : end;
  strcpy(library, channel);
  *strchr(library, ':') = 0;
  /* A child of a watched child has it already. */
  if (strstr(preloaded, library)) *end = 0;
  for (; variables && *variables; ++variables)
    if (strncmp(*variables, CHANNEL_IS, strlen(CHANNEL_IS)) &&
        strncmp(*variables, PRELOAD_IS, strlen(PRELOAD_IS)))
      *list++ = *variables;
  *list = 0;
}

/* This may run in the child of `vfork`, so all its memory is on the stack. */
#define STARTS_PROGRAM(name, parameters, arguments)                             \
  int WRAPPER(name) parameters {                                                \
    FIND_REAL(int, name, parameters);                                           \
    char channel[CHANNEL_SIZE];                                                 \
    if (!henson_child_channel(channel)) return real arguments;                  \
    char* list[count_of(variables) + 3];                                        \
    char text[strlen(value_in(variables, PRELOAD_IS)) + 2 * CHANNEL_SIZE + 32]; \
    add_channel(variables, channel, list, text);                                \
    variables = list;                                                           \
    report(channel, STARTS, 0, path, 0);                                        \
    int error = real arguments;                                                 \
    if (error) report(channel, CANNOT_START, 0, path, 0);                       \
    return error;                                                               \
  }
#define EXECVE(name)                                                         \
  STARTS_PROGRAM(name, (const char* path, strings words, strings variables), \
                 (path, words, variables))
#define SPAWN(name)                                                                             \
  STARTS_PROGRAM(                                                                               \
      name,                                                                                     \
      (int* child, const char* path, void* files, void* how, strings words, strings variables), \
      (child, path, files, how, words, variables))

/* The other forms of `exec` go through the two that take an environment. */
int WRAPPER(execve)(const char* path, strings words, strings variables);
int WRAPPER(execvpe)(const char* path, strings words, strings variables);
#define EXECV_THROUGH(name, general)                   \
  int WRAPPER(name)(const char* path, strings words) { \
    return WRAPPER(general)(path, words, environ);     \
  }
#define EXECL_THROUGH(name, general, variables)                               \
  int WRAPPER(name)(const char* path, const char* first, ...) {               \
    va_list rest;                                                             \
    size_t count = 1;                                                         \
    va_start(rest, first);                                                    \
    for (const char* word = first; word; word = va_arg(rest, char*)) ++count; \
    va_end(rest);                                                             \
    char* words[count];                                                       \
    words[0] = (char*)first;                                                  \
    va_start(rest, first);                                                    \
    for (size_t at = 1; at < count; ++at) words[at] = va_arg(rest, char*);    \
    strings environment = variables;                                          \
    va_end(rest);                                                             \
    return WRAPPER(general)(path, words, environment);                        \
  }
#define EXECV(name) EXECV_THROUGH(name, execve)
#define EXECVP(name) EXECV_THROUGH(name, execvpe)
#define EXECL(name) EXECL_THROUGH(name, execve, environ)
#define EXECLP(name) EXECL_THROUGH(name, execvpe, environ)
#define EXECLE(name) EXECL_THROUGH(name, execve, va_arg(rest, strings))

/* Appends `text` as one word for the shell, and returns the new end. */
static char* quote(char* end, const char* text) {
  *end++ = '\'';
  for (; *text; ++text) {
    if (*text == '\'') end = stpcpy(end, "'\\'");
    *end++ = *text;
  }
  return stpcpy(end, "'");
}

/* `system` and `popen` take no environment, and other threads share the process's. So their shell
 * gets a line that sets the variables and becomes a second shell. The caller frees that line.
 */
static char* watched_line(const char* line) {
  char channel[CHANNEL_SIZE];
  if (!line || !henson_child_channel(channel)) return 0;
  report(channel, STARTS, 0, "sh", 0);
  char* whole = malloc(4 * (strlen(line) + 2 * CHANNEL_SIZE) + 128);
  if (!whole) return 0;
  char* end = quote(stpcpy(whole, "export " CHANNEL_IS), channel);
  *strchr(channel, ':') = 0;
  end = quote(stpcpy(end, " " PRELOAD_IS "\"${LD_PRELOAD:+$LD_PRELOAD:}\""), channel);
  strcpy(quote(stpcpy(end, "; exec /bin/sh -c "), line), " sh");
  return whole;
}

#define RUNS_LINE(result, name, parameters, arguments) \
  result WRAPPER(name) parameters {                    \
    FIND_REAL(result, name, parameters);               \
    char* watched = watched_line(line);                \
    if (watched) line = watched;                       \
    result given = real arguments;                     \
    free(watched);                                     \
    return given;                                      \
  }
#define SYSTEM(name) RUNS_LINE(int, name, (const char* line), (line))
#define POPEN(name) RUNS_LINE(void*, name, (const char* line, const char* mode), (line, mode))
