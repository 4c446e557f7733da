/* The runtime's calls under the C++, Fortran and Rust APIs. Programs use those APIs, not these
 * calls.
 *
 * A name comes with its length. A scalar is passed in the first bytes of a word whose other bytes
 * are zero. Each load returns 0 outside a workflow, and then writes nothing.
 */
#ifndef HENSON_VALUE_H
#define HENSON_VALUE_H

#include <stddef.h>
#include <stdint.h>

#include "kinds.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a length: the text ends at its NUL. */
#define HENSON_TERMINATED ((size_t)-1)
/* What henson_load_any returns for an array. */
#define HENSON_ARRAY (-1)

struct henson_dimension {
  size_t extent;
  ptrdiff_t stride; /* in bytes */
};

/* Describes an array, whose last dimension varies fastest. Only `rank` dimensions need be set. */
struct henson_array {
  void* address;
  size_t element_size;
  int kind;
  int rank;
  struct henson_dimension dimensions[7];
};

void henson_save_scalar(const char* name, size_t length, int kind, uint64_t word);
int henson_load_scalar(const char* name, size_t length, int kind, uint64_t* word);

void henson_save_text(const char* name, size_t length, const char* text, size_t text_length);
int henson_load_text(const char* name, size_t length, struct henson_array* text);

/* Lends an array of one dimension, or saves a copy of it. */
void henson_save_elements(const char* name, size_t length, const struct henson_array* array,
                          int copy);

/* Loads an array that has `rank` dimensions. Any array can be loaded with one. */
int henson_load_elements(const char* name, size_t length, int kind, int rank,
                         struct henson_array* array);

/* Loads whatever was saved. For a scalar it sets `word`, with a signed integer widened to 64 bits,
 * and returns the kind. Otherwise it describes `elements` with one dimension, and returns
 * HENSON_STR or HENSON_ARRAY.
 */
int henson_load_any(const char* name, uint64_t* word, struct henson_array* elements);

/* Ends the calling puppet, and fails the run. */
void henson_fail(const char* message, size_t length);

#ifdef __cplusplus
}
#endif

#endif
