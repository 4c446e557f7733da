/* Values that puppets pass by name, within one rank.
 *
 * A save overwrites, and a load does not consume; on a queue they push and pop. A load of a missing
 * name or of another type fails the run. In a program that runs by itself, all of this does
 * nothing.
 */
#ifndef HENSON_DATA_H
#define HENSON_DATA_H

#include <stddef.h>

#include "field.h"
#include "kinds.h"

#ifdef __cplusplus
extern "C" {
#endif

void henson_save_int(const char* name, int value);
void henson_save_size_t(const char* name, size_t value);
void henson_save_float(const char* name, float value);
void henson_save_double(const char* name, double value);
void henson_save_pointer(const char* name, void* value);

void henson_load_int(const char* name, int* value);
void henson_load_size_t(const char* name, size_t* value);
void henson_load_float(const char* name, float* value);
void henson_load_double(const char* name, double* value);
void henson_load_pointer(const char* name, void** value);

/* Lends `count` elements of `size` bytes that lie `stride` bytes apart. Nothing is copied. They
 * have the type that `address` points to, if that is a number of `size` bytes.
 */
void henson_save_array(const char* name, void* address, size_t size, size_t count, size_t stride);
void henson_load_array(const char* name, void** address, size_t* size, size_t* count,
                       size_t* stride);

void henson_create_queue(const char* name);
int henson_queue_empty(const char* name);

/* 1 if `name` has been saved, or is a queue. */
int henson_exists(const char* name);

/* Forgets every value and queue. */
void henson_clear(void);

/* Programs do not call this. `henson_save_array` does, with the kind that its pointer has. */
void henson_save_typed_array(const char* name, const void* address, size_t size, size_t count,
                             size_t stride, int kind);

#ifdef __cplusplus
}

extern "C++" {
template <class T>
void henson_save_array(const char* name, T* address, size_t size, size_t count, size_t stride) {
  henson_save_typed_array(name, address, size, count, stride, henson_kind_at_(address));
}
}
#else
#define henson_save_array(name, address, size, count, stride) \
  henson_save_typed_array(name, address, size, count, stride, HENSON_KIND_AT_(address))
#endif

#endif
