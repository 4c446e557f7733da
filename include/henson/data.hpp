// Values that puppets pass by name, for C++17 and later. data.h has the rules.
#ifndef HENSON_DATA_HPP
#define HENSON_DATA_HPP

#if __cplusplus < 201703L
#error "henson/data.hpp needs -std=c++17 or later; henson/data.h works with any"
#endif

#include <cstring>
#include <map>
#include <memory>
#include <queue>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "data.h"
#include "value.h"

namespace henson {

using std::get;
using std::variant;
using std::variant_alternative_t;
using std::visit;

// `count` elements of `type` bytes, `stride` bytes apart. They are borrowed until `copy` is called.
struct Array {
  using Address = variant<void*, float*, double*, int*, long*>;

  Address address;
  size_t type, count, stride;
  std::shared_ptr<std::vector<char>> storage;

  Array(Address first = {}, size_t size = 0, size_t length = 0, size_t step = 0)
      : address(first), type(size), count(length), stride(step) {}

  void* void_ptr() const {
    return visit([](auto* first) -> void* { return first; }, address);
  }

  // Packs the elements into memory of its own. When such an array is saved, the runtime copies it.
  void copy() {
    auto packed = std::make_shared<std::vector<char>>(count * type);
    const char* source = static_cast<const char*>(void_ptr());
    for (size_t i = 0; i < count; ++i) std::memcpy(&(*packed)[i * type], source + i * stride, type);
    void* first = packed->data();
    visit([&](auto*& to) { to = static_cast<std::decay_t<decltype(to)>>(first); }, address);
    storage = std::move(packed);
    stride = type;
  }
};

using Value = variant<int, size_t, void*, float, double, Array, std::string>;

namespace detail {

// A name, from a string or a literal. The runtime finds a literal fastest, by its address.
struct Name {
  const char* text;
  Name(const char* name) : text(name) {}
  Name(const std::string& name) : text(name.c_str()) {}
};

template <class T>
constexpr int kind = std::is_same_v<T, void*> ? int(HENSON_PTR) : henson_kind_of_<T>::value;

// The scalar that lies in the first bytes of `word`.
template <class T>
T scalar(uint64_t word) {
  T value;
  std::memcpy(&value, &word, sizeof value);
  return value;
}

inline void save_elements(Name name, const void* first, int kind, size_t size, size_t count,
                          size_t stride, bool copy) {
  henson_array array;
  array.address = const_cast<void*>(first);
  array.element_size = size;
  array.kind = kind;
  array.rank = 1;
  array.dimensions[0] = {count, ptrdiff_t(stride)};
  henson_save_elements(name.text, HENSON_TERMINATED, &array, copy);
}

inline void save(Name name, int value) { henson_save_int(name.text, value); }
inline void save(Name name, size_t value) { henson_save_size_t(name.text, value); }
inline void save(Name name, void* value) { henson_save_pointer(name.text, value); }
inline void save(Name name, float value) { henson_save_float(name.text, value); }
inline void save(Name name, double value) { henson_save_double(name.text, value); }

inline void save(Name name, const std::string& text) {
  henson_save_text(name.text, HENSON_TERMINATED, text.data(), text.size());
}

inline void save(Name name, const Array& array) {
  auto element = [](auto* first) { return kind<std::remove_pointer_t<decltype(first)>>; };
  save_elements(name, array.void_ptr(), visit(element, array.address), array.type, array.count,
                array.stride, array.storage != nullptr);
}

inline Array::Address address(const henson_array& array) {
  switch (array.kind) {
    case HENSON_F32: return static_cast<float*>(array.address);
    case HENSON_F64: return static_cast<double*>(array.address);
    case HENSON_I32: return static_cast<int*>(array.address);
    case HENSON_I64: return static_cast<long*>(array.address);
    default: return array.address;
  }
}

}  // namespace detail

inline bool exists(detail::Name name) { return henson_exists(name.text) != 0; }

inline void save(detail::Name name, const Value& value) {
  visit([&](const auto& held) { detail::save(name, held); }, value);
}

// Lends the vector's elements.
template <class T>
void save(detail::Name name, const std::vector<T>& items) {
  detail::save_elements(name, items.data(), detail::kind<T>, sizeof(T), items.size(), sizeof(T),
                        false);
}

// An integer that the workflow set comes as an int if it fits in one, else as a size_t.
inline Value load(detail::Name name) {
  uint64_t word;
  henson_array array;
  const henson_dimension& flat = array.dimensions[0];
  switch (henson_load_any(name.text, &word, &array)) {
    case HENSON_UNKNOWN: return {};
    case HENSON_ARRAY:
      return Array(detail::address(array), array.element_size, flat.extent, size_t(flat.stride));
    case HENSON_STR: return std::string(static_cast<const char*>(array.address), flat.extent);
    case HENSON_F32: return detail::scalar<float>(word);
    case HENSON_F64: return detail::scalar<double>(word);
    case HENSON_PTR: return detail::scalar<void*>(word);
    case HENSON_USIZE:
    case HENSON_U64: return size_t(word);
    default: break;
  }
  if (int(word) == int64_t(word)) return int(word);
  if (int64_t(word) < 0) henson_fail("it loaded an i64 that no Value holds", HENSON_TERMINATED);
  return size_t(word);
}

// The object behind a saved pointer, the first element of an array, or a copy of a T that was
// saved as itself, which lasts until this thread loads the name again. Null outside a workflow.
template <class T>
T* load(detail::Name name) {
  using Plain = std::remove_cv_t<T>;
  if (!exists(name)) return load(name), nullptr;
  Value value = load(name);
  auto point = [&](auto& held) -> T* {
    using Held = std::decay_t<decltype(held)>;
    if constexpr (std::is_same_v<Held, Plain>) {
      static thread_local std::map<std::string, Plain> copies;
      return &(copies[name.text] = held);
    } else if constexpr (std::is_same_v<Held, void*>) {
      return static_cast<T*>(held);
    } else {
      if constexpr (std::is_same_v<Held, Array> && !std::is_void_v<T>) {
        bool typed = held.address.index() != 0;
        auto same = [](auto* first) {
          return detail::kind<std::remove_pointer_t<decltype(first)>> == detail::kind<Plain>;
        };
        if (typed ? visit(same, held.address) : held.type == sizeof(T))
          return static_cast<T*>(held.void_ptr());
      }
      std::string message =
          std::string("`") + name.text + "` is loaded as another type than it has";
      henson_fail(message.data(), message.size());
      return nullptr;
    }
  };
  return visit(point, value);
}

// The same calls, as an object.
struct NameMap {
  void add(detail::Name name, const Value& value) { save(name, value); }
  Value get(detail::Name name) { return load(name); }
  bool exists(detail::Name name) const { return henson::exists(name); }
  void clear() { henson_clear(); }
  void create_queue(detail::Name name) { henson_create_queue(name.text); }
  bool queue_empty(detail::Name name) const { return henson_queue_empty(name.text) != 0; }
};

inline NameMap* get_namemap() {
  static NameMap names;
  return &names;
}

}  // namespace henson

#endif
