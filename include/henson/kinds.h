/* Finds the kind of the elements that a C or C++ pointer points to. */
#ifndef HENSON_KINDS_H
#define HENSON_KINDS_H

/* The build generates this file, which defines `enum henson_kind` and HENSON_NUMBERS_. Use the
 * headers that `henson flags` points to.
 */
#include "element_types.h"

#ifdef __cplusplus
extern "C++" {
template <class T>
struct henson_kind_of_ {
  static const int value = HENSON_UNKNOWN;
};
template <class T>
struct henson_kind_of_<const T> : henson_kind_of_<T> {};
#define HENSON_KIND_IS_(type, kind) \
  template <>                       \
  struct henson_kind_of_<type> {    \
    static const int value = kind;  \
  };
HENSON_NUMBERS_(HENSON_KIND_IS_)
HENSON_KIND_IS_(bool, HENSON_BOOL)

/* std::complex and its likes are known by their `imag`, so that no program needs <complex>. */
template <class T>
char henson_is_complex_(char (*)[2 * sizeof(static_cast<T*>(0)->imag()) == sizeof(T) ? 1 : -1]);
template <class T>
long henson_is_complex_(...);
#define HENSON_COMPLEX_IS_(part, kind)                                                             \
  template <template <class> class C>                                                              \
  struct henson_kind_of_<C<part> > {                                                               \
    static const int value = sizeof(henson_is_complex_<C<part> >(0)) == 1 ? kind : HENSON_UNKNOWN; \
  };
HENSON_COMPLEX_IS_(float, HENSON_C32)
HENSON_COMPLEX_IS_(double, HENSON_C64)

template <class T>
int henson_kind_at_(T*) {
  return henson_kind_of_<T>::value;
}
template <class T, __SIZE_TYPE__ N>
int henson_kind_at_(T (*)[N]) {
  return henson_kind_at_(static_cast<T*>(0));
}
}
#else
/* A pointer to rows, as `double u[3][5]` gives, has the kind of their elements. */
#define HENSON_KIND_IS_(type, kind) type* : kind, const type* : kind, type(*)[] : kind,
#define HENSON_KIND_AT_(address)                                                              \
  (__extension__ _Generic(                                                                    \
      (address), HENSON_NUMBERS_(HENSON_KIND_IS_) HENSON_KIND_IS_(_Bool, HENSON_BOOL) default \
      : HENSON_UNKNOWN))
#endif

#endif
