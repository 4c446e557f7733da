/* The part of the glue that depends on gfortran and its library. `hooks.h` includes it. */

/* Defines `name` as gfortran's descriptor of an assumed-shape array. Its `count` dimensions follow,
 * the fastest first, each as a DIMENSION whose stride is in elements. */
#define ASSUMED_SHAPE(name, address, size, element_class, count, ...)           \
  struct {                                                                      \
    void* first;                                                                \
    ptrdiff_t offset;                                                           \
    size_t element_size;                                                        \
    int version;                                                                \
    signed char rank, type;                                                     \
    short attribute;                                                            \
    ptrdiff_t span, dimensions[count][3];                                       \
  } name = {address, 0, size, 0, count, element_class, 0, size, {__VA_ARGS__}}; \
  for (int axis = 0; axis < count; ++axis) name.offset -= name.dimensions[axis][0];
#define DIMENSION(extent, stride) \
  { stride, 1, (ptrdiff_t)(extent) }
enum { FORTRAN_INTEGER = 1, FORTRAN_LOGICAL, FORTRAN_REAL, FORTRAN_COMPLEX };

#ifdef HENSON_FORTRAN
/* The library is told not to buffer standard output, so that its lines stay in order with those
 * of the other languages. */
REAL(char*, getenv, (const char*));
REAL(int, strcmp, (const char*, const char*));
HOOK(char*, getenv, (const char* name)) {
  return real_strcmp(name, "GFORTRAN_UNBUFFERED_PRECONNECTED") ? real_getenv(name) : (char*)"y";
}

/* The fourth option turns backtraces on. Their signal handlers would replace those that name
 * the puppet which has crashed. */
C_LINKAGE void __real__gfortran_set_options(int count, int* options);
C_LINKAGE void __wrap__gfortran_set_options(int count, int* options) {
  int chosen[16];
  for (int i = 0; i < count && i < 16; ++i) chosen[i] = i == 3 ? 0 : options[i];
  __real__gfortran_set_options(count < 16 ? count : 16, chosen);
}

/* The runtime is told the unit of each `read` and `write`. It is the second `int` of the
 * statement's parameters. */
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
#define flush_fortran_units() _gfortran_flush_i4(0)
#endif
