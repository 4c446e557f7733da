/* The puppet API for a program that is built to run by itself. Its calls do nothing. */
#include <henson/data.h>
#include <henson/value.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

int henson_active(void) { return 0; }
int henson_stop(void) { return 0; }
void henson_yield(void) {}
void henson_find_comm(const char* group, int merged, void* found) {}

#define SCALAR(suffix, type)                                 \
  void henson_save_##suffix(const char* name, type value) {} \
  void henson_load_##suffix(const char* name, type* value) {}
SCALAR(int, int)
SCALAR(size_t, size_t)
SCALAR(float, float)
SCALAR(double, double)
SCALAR(pointer, void*)

#undef henson_save_array
void henson_save_array(const char* name, void* address, size_t size, size_t count, size_t stride) {}
void henson_save_typed_array(const char* name, const void* address, size_t size, size_t count,
                             size_t stride, int kind) {}
void henson_load_array(const char* name, void** address, size_t* size, size_t* count,
                       size_t* stride) {}
void henson_save_scalar(const char* name, size_t length, int kind, uint64_t word) {}
void henson_save_text(const char* name, size_t length, const char* text, size_t text_length) {}
void henson_save_elements(const char* name, size_t length, const struct henson_array* array,
                          int copy) {}
void henson_save_layout(const char* name, size_t length, const void* address, int kind,
                        const struct henson_field* field) {}
void henson_save_fortran_(void) {}
void henson_save_fortran_field_(void) {}
void henson_set_fortran_strides(void) {}
int64_t henson_describe_block(void) { return 0; }
int henson_load_layout(const char* name, size_t length, int kind, int dims, int64_t index,
                       void* address, struct henson_field* field) {
  return 0;
}
int henson_load_scalar(const char* name, size_t length, int kind, uint64_t* word) { return 0; }
int henson_load_text(const char* name, size_t length, struct henson_array* text) { return 0; }
int henson_load_elements(const char* name, size_t length, int kind, int rank,
                         struct henson_array* array) {
  return 0;
}
int henson_load_any(const char* name, uint64_t* word, struct henson_array* elements) { return 0; }
void henson_create_queue(const char* name) {}
int henson_queue_empty(const char* name) { return 1; }
int henson_exists(const char* name) { return 0; }
void henson_clear(void) {}

void henson_fail(const char* message, size_t length) {
  fprintf(stderr, "%.*s\n", (int)length, message);
  exit(1);
}

/* Fortran's handles of MPI_COMM_WORLD and MPI_COMM_NULL, in Open MPI's ABI or else in MPICH's. */
extern char ompi_mpi_comm_world __attribute__((weak));
int henson_fortran_comm(const char* group, int merged) {
  if (&ompi_mpi_comm_world) return group ? 2 : 0;
  return group ? 0x04000000 : 0x44000000;
}
