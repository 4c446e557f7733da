/* Sends a unit's standard streams through the runtime, which keeps them in the workflow's order. */
#include <stdarg.h>

C_LINKAGE void* henson_stream(int descriptor);
C_LINKAGE long henson_output(size_t descriptor, const void* text, size_t length);

void* captured_stdout __asm__("stdout");
void* captured_stderr __asm__("stderr");

REAL(int, vfprintf, (void*, const char*, va_list));
REAL(int, fprintf, (void*, const char*, ...));
REAL(int, fputc, (int, void*));
REAL(long, write, (int, const void*, size_t));

#define PRINT_ARGUMENTS(format)                                  \
  va_list arguments;                                             \
  va_start(arguments, format);                                   \
  int count = real_vfprintf(captured_stdout, format, arguments); \
  va_end(arguments);                                             \
  return count

HOOK(int, printf, (const char* format, ...)) { PRINT_ARGUMENTS(format); }
HOOK(int, __printf_chk, (int level, const char* format, ...)) {
  (void)level;
  PRINT_ARGUMENTS(format);
}
HOOK(int, vprintf, (const char* format, va_list arguments)) {
  return real_vfprintf(captured_stdout, format, arguments);
}
HOOK(int, puts, (const char* line)) { return real_fprintf(captured_stdout, "%s\n", line); }
HOOK(int, putchar, (int letter)) { return real_fputc(letter, captured_stdout); }

/* The libraries of Fortran and Rust call `write` directly. */
HOOK(long, write, (int file, const void* text, size_t length)) {
  if (file == 1 || file == 2) return henson_output(file, text, length);
  return real_write(file, text, length);
}

/* The C library would write these to its own standard error. */
C_LINKAGE char* program_invocation_short_name;
REAL(void, abort, (void));
HOOK(void, perror, (const char* what)) {
  int is_named = what && *what;
  real_fprintf(captured_stderr, "%s%s%m\n", is_named ? what : "", is_named ? ": " : "");
}
HOOK(void, __assert_fail,
     (const char* assertion, const char* file, unsigned line, const char* in)) {
  real_fprintf(captured_stderr, "%s: %s:%u: %s: Assertion `%s' failed.\n",
               program_invocation_short_name, file, line, in ? in : "", assertion);
  real_abort();
}

#ifdef HENSON_COUT
#include <new>
#include <ostream>

template <int descriptor>
struct CapturingBuffer : std::streambuf {
  std::streamsize xsputn(const char* text, std::streamsize length) override {
    return henson_output(descriptor, text, length);
  }
  int_type overflow(int_type letter) override {
    char byte = traits_type::to_char_type(letter);
    return letter == traits_type::eof() ? 0 : (henson_output(descriptor, &byte, 1), letter);
  }
};

/* With no buffer of its own it has no state, so all threads may share it. */
template <int descriptor>
static std::streambuf* captured_buffer() {
  static std::streambuf& buffer = *new CapturingBuffer<descriptor>;
  return &buffer;
}

/* Sources that Henson compiles get `henson_cout` for `cout`, through `shim/iostream`. Prebuilt
 * objects get the streams after it. */
namespace std {
thread_local ostream henson_cout(captured_buffer<1>());
}
alignas(std::ostream) char prebuilt_cout[sizeof(std::ostream)] __asm__("_ZSt4cout");
alignas(std::ostream) char captured_cerr[sizeof(std::ostream)] __asm__("_ZSt4cerr");
alignas(std::ostream) char captured_clog[sizeof(std::ostream)] __asm__("_ZSt4clog");

/* Gives a pure step the default format on any thread, and restores the former one when the step
 * returns. */
struct OwnFormat {
  std::ostream& out = std::henson_cout;
  std::ios::fmtflags flags = out.flags(std::ios::dec | std::ios::skipws);
  std::streamsize precision = out.precision(6), width = out.width(0);
  char fill = out.fill(' ');
  ~OwnFormat() { out.flags(flags), out.precision(precision), out.width(width), out.fill(fill); }
};
#define OWN_FORMAT OwnFormat own_format;
#else
#define OWN_FORMAT
#endif

__attribute__((constructor(101))) static void capture(void) {
  captured_stdout = henson_stream(1), captured_stderr = henson_stream(2);
#ifdef HENSON_COUT
  new (prebuilt_cout) std::ostream(captured_buffer<1>());
  new (captured_cerr) std::ostream(captured_buffer<2>());
  new (captured_clog) std::ostream(captured_buffer<2>());
#endif
}
