/* What every sealed unit has. Its glue is this kind of header, then a few generated lines.
 *
 * A HOOK defines a library function inside the unit, so the unit's own calls reach it; sealing then
 * makes it local. It is weak, so a program that defines the function itself keeps its own. REAL
 * names the library's function, by a prefix that sealing strips.
 */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <cxxabi.h>

#include <exception>
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE extern
#endif

#define HOOK(result, name, parameters)                                          \
  C_LINKAGE result hook_##name parameters __asm__(#name) __attribute__((weak)); \
  result hook_##name parameters
#define REAL(result, name, parameters) \
  C_LINKAGE result real_##name parameters __asm__("henson_real." #name)

#ifdef HENSON_FORTRAN
/* Each line must leave at once, to keep its place among those of the other languages. */
REAL(char*, getenv, (const char*));
REAL(int, strcmp, (const char*, const char*));
HOOK(char*, getenv, (const char* name)) {
  return real_strcmp(name, "GFORTRAN_UNBUFFERED_PRECONNECTED") ? real_getenv(name) : (char*)"y";
}

/* Backtraces would replace the signal handlers that name the puppet. */
C_LINKAGE void __real__gfortran_set_options(int count, int* options);
C_LINKAGE void __wrap__gfortran_set_options(int count, int* options) {
  int chosen[16];
  for (int i = 0; i < count && i < 16; ++i) chosen[i] = i == 3 ? 0 : options[i];
  __real__gfortran_set_options(count < 16 ? count : 16, chosen);
}

/* The unit is the second word of a statement's parameters. */
C_LINKAGE void henson_fortran_unit(int unit);
#define CHECKS_UNIT(statement)                         \
  C_LINKAGE void __real_##statement(int* parameters);  \
  C_LINKAGE void __wrap_##statement(int* parameters) { \
    henson_fortran_unit(parameters[1]);                \
    __real_##statement(parameters);                    \
  }
CHECKS_UNIT(_gfortran_st_read)
CHECKS_UNIT(_gfortran_st_write)

C_LINKAGE void _gfortran_flush_i4(int* unit);
#endif

#ifdef HENSON_FILES
REAL(int, fflush, (void*));
#endif

static inline void flush_files(void) {
#ifdef HENSON_FORTRAN
  _gfortran_flush_i4(0);
#endif
#ifdef HENSON_FILES
  real_fflush(0);
#endif
}

/* Iostreams that left stdio would fall out of order with every other line. */
HOOK(int, _ZNSt8ios_base15sync_with_stdioEb, (int wanted)) { return (void)wanted, 1; }

/* Runs `call`, and hands the message of an exception that leaves it to `report`. */
#ifdef __cplusplus
#define CATCHING(report, call)               \
  try {                                      \
    call;                                    \
  } catch (const std::exception& error) {    \
    report(error.what());                    \
  } catch (...) {                            \
    report("one that is no std::exception"); \
  }
#else
#define CATCHING(report, call) call;
#endif
