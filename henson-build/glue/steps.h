/* What the generated calls of native steps need. */
C_LINKAGE void henson_step_threw(const char* what);

C_LINKAGE void henson_flush_steps(void) { flush_files(); }

/* gfortran's descriptor of an assumed-shape array with one dimension. */
struct assumed_shape {
  void* first;
  ptrdiff_t offset;
  size_t element_size;
  int version;
  signed char rank, type;
  short attribute;
  ptrdiff_t span, stride, lower, upper;
};
#define ASSUMED_SHAPE(first, size, type, count) \
  { first, -1, size, 0, 1, type, 0, size, 1, 1, (ptrdiff_t)(count) }
