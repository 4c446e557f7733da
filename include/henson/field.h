/* Shaped arrays, and fields, which also know their place in a whole. <henson/data.h> includes this.
 */
#ifndef HENSON_FIELD_H
#define HENSON_FIELD_H

/* A journal knows a program by all that it includes, so this adds no system header to data.h's. */
#include <stddef.h>

#include "kinds.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a block lies in memory and in the whole. The last dimension varies fastest. */
struct henson_field {
  int dims;          /* from 1 to 7; each list has that many entries */
  int uncounted_;    /* set where the compiler cannot count the entries of the lists */
  long shape[7];     /* the extents of the memory, with the ghosts */
  long stride[7];    /* in elements; by default the cells lie side by side */
  long ghosts[7];    /* the cells that are left out on each side */
  long start[7];     /* where the first remaining cell lies in the whole; makes it a field */
  long whole[7];     /* the whole's extents; by default the box round all blocks */
  long block;        /* its number, where a rank has several */
  double origin[7];  /* the coordinates of the whole's lower corner */
  double spacing[7]; /* the size of a cell */
};

/* As the first entry of `start` or `spacing`: that member is not given. */
#define HENSON_NOT_GIVEN (-__LONG_MAX__ - 1)

/* Programs do not call these two. The macros below do, with the kind that their pointer has. */
void henson_save_layout(const char* name, size_t length, const void* address, int kind,
                        const struct henson_field* field);
/* `address` points to a pointer. With `dims` of 0, any number of dimensions will do. */
int henson_load_layout(const char* name, size_t length, int kind, int dims, long index,
                       void* address, struct henson_field* field);

#ifdef __cplusplus
}
#else
/* Lends the cells at `address`, which points to the first of them, ghosts included. Members of
 * `struct henson_field` follow:
 *
 *   henson_save_field("rho", &u[0][0], .dims = 2, .shape = {ny, nx}, .start = {j0, i0});
 */
/* clang-format off */
#define henson_save_field(name, address, ...)                                                  \
  do {                                                                                         \
    __extension__ _Static_assert(HENSON_KIND_AT_(address) != HENSON_UNKNOWN,                   \
                                 "henson_save_field needs a pointer to numbers, as &u[0][0]"); \
    _Pragma("GCC diagnostic push")                                                             \
    _Pragma("GCC diagnostic ignored \"-Woverride-init\"")                                      \
    const struct henson_field henson_field_ = {.uncounted_ = 1,                                \
        .start = {HENSON_NOT_GIVEN}, .spacing = {(double)HENSON_NOT_GIVEN}, __VA_ARGS__};      \
    _Pragma("GCC diagnostic pop")                                                              \
    henson_save_layout(name, (size_t)-1, address, HENSON_KIND_AT_(address), &henson_field_);   \
  } while (0)
/* clang-format on */

/* Loads this rank's block number `index`, counted from 0, in place. It returns 0 if there is no
 * such block. An array is one block, which starts at 0. `whole` is all 0 where it is not known.
 *
 *   for (int b = 0; henson_load_field("rho", b, &u, &f); b++)
 *     printf("%g\n", u[j * f.stride[0] + i * f.stride[1]]);
 */
#define henson_load_field(name, index, address, field) \
  henson_load_layout(name, (size_t)-1, HENSON_KIND_AT_(*(address)), 0, index, address, field)
#endif

#endif
