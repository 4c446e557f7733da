/* Defines MPI's functions in the executable. Each hands its arguments to the runtime, as words,
 * since none that is wrapped has a floating-point one. A line for each follows, generated from
 * mpi.h.
 */
#include <stdint.h>

typedef intptr_t word;

/* The runtime's `Wrapper`. */
struct wrapper {
  const char *symbol, *name, *parameters;
  void *next, *signature;
  _Bool is_fortran;
};

int henson_mpi_call(struct wrapper* wrapper, word* arguments);

/* Every wrapper takes the first six arguments, which are in registers. Those that have more on the
 * stack take 14, and the runtime passes as many on.
 */
#define WORDS_SHORT word a, word b, word c, word d, word e, word f
#define WORDS_LONG WORDS_SHORT, word g, word h, word i, word j, word k, word l, word m, word n

__attribute__((noinline)) static int call_short(WORDS_SHORT, struct wrapper* wrapper) {
  word arguments[14] = {a, b, c, d, e, f};
  return henson_mpi_call(wrapper, arguments);
}

#define CALL_SHORT(wrapper) return call_short(a, b, c, d, e, f, wrapper)
#define CALL_LONG(wrapper)                                       \
  word arguments[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n}; \
  return henson_mpi_call(wrapper, arguments)

#define DEFINE(function, symbol, next, name, parameters, length, is_fortran)                   \
  static struct wrapper wrapper_##function = {#symbol, name, parameters, next, 0, is_fortran}; \
  int function(WORDS_##length) { CALL_##length(&wrapper_##function); }

/* In a dynamic executable, the runtime looks up the next definition of `symbol`. */
#define DYNAMIC(symbol, ...) DEFINE(symbol, symbol, 0, __VA_ARGS__)

/* In a static one, the linker's `--wrap` turns the calls of `real` into calls of `__wrap_real`. */
#define STATIC(symbol, real, ...) \
  int __real_##real();            \
  DEFINE(symbol, real, __real_##real, __VA_ARGS__)
