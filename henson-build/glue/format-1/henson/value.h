/* The one save and the one load under the C++ and Fortran APIs. Programs use those, not this. */
#ifndef HENSON_VALUE_H
#define HENSON_VALUE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum henson_kind {
  HENSON_UNKNOWN,
  HENSON_BOOL,
  HENSON_U8,
  HENSON_I32,
  HENSON_I64,
  HENSON_U32,
  HENSON_U64,
  HENSON_USIZE,
  HENSON_F32,
  HENSON_F64,
  HENSON_PTR,
  HENSON_STR
};

struct henson_value {
  int kind;
  int rank;      /* 0 for a scalar or a string; -1 asks for whatever is there */
  uint64_t bits; /* a scalar, in the first bytes, or an address */
  size_t size, count, stride;
  const size_t* shape;
};

/* As a length: the text ends at its NUL. */
#define HENSON_TERMINATED ((size_t)-1)

void henson_save_value(const char* name, size_t length, const struct henson_value* value, int copy);

/* `value` comes in with the kind and rank that are wanted. Returns 0 outside a workflow. */
int henson_load_value(const char* name, size_t length, struct henson_value* value);

/* Ends the calling puppet, and fails the run. */
void henson_fail(const char* message, size_t length);

#ifdef __cplusplus
}
#endif

#endif
