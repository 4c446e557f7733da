/* The shared library that an item's child processes preload while there is a journal. It is the
 * wrappers of `files.h`, reporting to a log in place of the runtime.
 */
#define HENSON_PRELOAD
#define henson_will_open preloaded_will_open
#define henson_will_list preloaded_will_list
#define henson_child_channel preloaded_child_channel
#include "files.h"

#include <linux/auxvec.h>

/* The start of `dl_phdr_info`. */
struct loaded {
  void* address;
  const char* path;
};
int dl_iterate_phdr(int (*visit)(struct loaded*, size_t, void*), void* data);
unsigned long getauxval(unsigned long type);

/* A program may change its environment, so this is a copy. It is empty if there is no channel. */
static char own_channel[CHANNEL_SIZE];

/* Another library's constructor may use files before ours has run. */
static const char* channel_in(strings variables) {
  const char* given = *own_channel ? "" : value_in(variables, CHANNEL_IS);
  if (*given && strlen(given) < CHANNEL_SIZE) strcpy(own_channel, given);
  return own_channel;
}

void henson_will_open(int folder, const char* path, int flags) {
  report(channel_in(environ), OPENS, folder, path, flags);
}

void henson_will_list(int folder, const char* path) {
  report(channel_in(environ), LISTS, folder, path, 0);
}

int henson_child_channel(char channel[CHANNEL_SIZE]) {
  return strchr(strcpy(channel, channel_in(environ)), ':') != 0;
}

static const char* program(void) { return (const char*)getauxval(AT_EXECFN); }

static int report_library(struct loaded* library, size_t size, void* data) {
  if (strchr(library->path, '/')) henson_will_open(AT_FDCWD, library->path, O_RDONLY);
  return 0;
}

/* The loader opens libraries by calls that nothing can wrap, also while the program runs. */
__attribute__((destructor)) static void report_libraries(void) {
  dl_iterate_phdr(report_library, 0);
}

__attribute__((constructor)) static void report_start(void) {
  report(channel_in(environ), HAS_STARTED, 0, program(), 0);
  henson_will_open(AT_FDCWD, program(), O_RDONLY);
  /* For a script, this is its interpreter. */
  char executable[PATH_MAX] = "";
  syscall(__NR_readlinkat, AT_FDCWD, "/proc/self/exe", executable, PATH_MAX - 1);
  henson_will_open(AT_FDCWD, executable, O_RDONLY);
  report_libraries();
}

/* In the executable, the runtime defines these three. */
OPEN(open64)
WRAPS(int, rename, (const char* from, const char* to), (from, to),
      will_rename(AT_FDCWD, from, AT_FDCWD, to))
WRAPS(void*, opendir, (const char* path), (path), henson_will_list(AT_FDCWD, path))

/* A program that uses the network, as `ssh` and `srun` do, may have its work done elsewhere. */
enum { INTERNET = 2, INTERNET_6 = 10 };
WRAPS(int, connect, (int socket, const unsigned short* family, int size), (socket, family, size),
      if (family && (*family == INTERNET || *family == INTERNET_6)) will_hide_files(program()))

/* AddressSanitizer otherwise refuses to run after a preloaded library. */
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
