/* The glue that every sealed unit has. A unit's glue is a few of the headers in this folder,
 * and then a few generated lines.
 *
 * HOOK defines a library function inside the unit, so that the unit's own calls reach it.
 * Sealing then makes it local. It is weak, so a program that defines the function itself keeps
 * its own. REAL declares the library's function as `real_NAME`, under a prefix that sealing
 * strips.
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

#include "fortran.h"

#ifdef HENSON_FILES
REAL(int, fflush, (void*));
#endif

static inline void flush_files(void) {
#ifdef HENSON_FORTRAN
  flush_fortran_units();
#endif
#ifdef HENSON_FILES
  real_fflush(0);
#endif
}

/* `sync_with_stdio(false)` does nothing, or C++'s output would fall out of order with all other
 * output. */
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
