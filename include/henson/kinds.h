/* The types that the runtime knows, and how C and C++ find the one behind a pointer. */
#ifndef HENSON_KINDS_H
#define HENSON_KINDS_H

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

#define HENSON_NUMBERS_(EACH)          \
  EACH(char, HENSON_U8)                \
  EACH(unsigned char, HENSON_U8)       \
  EACH(int, HENSON_I32)                \
  EACH(unsigned, HENSON_U32)           \
  EACH(long, HENSON_I64)               \
  EACH(unsigned long, HENSON_USIZE)    \
  EACH(long long, HENSON_I64)          \
  EACH(unsigned long long, HENSON_U64) \
  EACH(float, HENSON_F32)              \
  EACH(double, HENSON_F64)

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
/* A pointer to rows, as `double u[3][5]` gives, counts too. */
#define HENSON_KIND_IS_(type, kind) type* : kind, const type* : kind, type(*)[] : kind,
#define HENSON_KIND_AT_(address)                                                              \
  (__extension__ _Generic(                                                                    \
      (address), HENSON_NUMBERS_(HENSON_KIND_IS_) HENSON_KIND_IS_(_Bool, HENSON_BOOL) default \
      : HENSON_UNKNOWN))
#endif

#endif
