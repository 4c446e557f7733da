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

// `count` elements of `type` bytes, `stride` bytes apart. It borrows them, until `copy`.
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

  // Packs the elements into memory of its own. Saved, such an array outlives its source.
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

// A name as a literal, which the runtime finds by its address, or as a string.
struct Name {
  const char* text;
  Name(const char* name) : text(name) {}
  Name(const std::string& name) : text(name.c_str()) {}
};

template <class T>
constexpr int kind = std::is_same_v<T, int>      ? HENSON_I32
                     : std::is_same_v<T, long>   ? HENSON_I64
                     : std::is_same_v<T, size_t> ? HENSON_USIZE
                     : std::is_same_v<T, float>  ? HENSON_F32
                     : std::is_same_v<T, double> ? HENSON_F64
                     : std::is_same_v<T, void*>  ? HENSON_PTR
                                                 : HENSON_UNKNOWN;

template <class T>
T scalar(const henson_value& raw) {
  T value;
  std::memcpy(&value, &raw.bits, sizeof value);
  return value;
}

template <class T>
void save(Name name, const T& value) {
  henson_value raw = {kind<T>, 0, 0, 0, 0, 0, nullptr};
  std::memcpy(&raw.bits, &value, sizeof value);
  henson_save_value(name.text, HENSON_TERMINATED, &raw, 0);
}

inline void save(Name name, const std::string& text) {
  henson_value raw = {HENSON_STR, 0, uintptr_t(text.data()), 1, text.size(), 1, nullptr};
  henson_save_value(name.text, HENSON_TERMINATED, &raw, 1);
}

inline void save(Name name, const Array& array) {
  auto element = [](auto* first) { return kind<std::remove_pointer_t<decltype(first)>>; };
  henson_value raw = {visit(element, array.address),
                      1,
                      uintptr_t(array.void_ptr()),
                      array.type,
                      array.count,
                      array.stride,
                      nullptr};
  henson_save_value(name.text, HENSON_TERMINATED, &raw, array.storage != nullptr);
}

inline Array::Address address(const henson_value& raw) {
  switch (raw.kind) {
    case HENSON_F32: return scalar<float*>(raw);
    case HENSON_F64: return scalar<double*>(raw);
    case HENSON_I32: return scalar<int*>(raw);
    case HENSON_I64: return scalar<long*>(raw);
    default: return scalar<void*>(raw);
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
  henson_value raw = {detail::kind<T>, 1,      uintptr_t(items.data()), sizeof(T), items.size(),
                      sizeof(T),       nullptr};
  henson_save_value(name.text, HENSON_TERMINATED, &raw, 0);
}

// An integer that the workflow set comes as an int if it fits in one, else as a size_t.
inline Value load(detail::Name name) {
  henson_value raw = {HENSON_UNKNOWN, -1, 0, 0, 0, 0, nullptr};
  if (!henson_load_value(name.text, HENSON_TERMINATED, &raw)) return {};
  if (raw.rank > 0) return Array(detail::address(raw), raw.size, raw.count, raw.stride);
  switch (raw.kind) {
    case HENSON_I32: return detail::scalar<int>(raw);
    case HENSON_F32: return detail::scalar<float>(raw);
    case HENSON_F64: return detail::scalar<double>(raw);
    case HENSON_PTR: return detail::scalar<void*>(raw);
    case HENSON_STR: return std::string(detail::scalar<const char*>(raw), raw.count);
    case HENSON_USIZE:
    case HENSON_U64: return size_t(raw.bits);
    default: break;
  }
  int narrow = int(raw.bits);
  if (narrow == int64_t(raw.bits)) return narrow;
  if (int64_t(raw.bits) < 0) henson_fail("it loaded an i64 that no Value holds", HENSON_TERMINATED);
  return size_t(raw.bits);
}

// The object behind a saved pointer, the first element of an array, or a copy of a T that was
// saved as itself, which lasts until the name's next load. Null outside a workflow.
template <class T>
T* load(detail::Name name) {
  using Plain = std::remove_cv_t<T>;
  if (!exists(name)) return load(name), nullptr;
  Value value = load(name);
  auto point = [&](auto& held) -> T* {
    using Held = std::decay_t<decltype(held)>;
    if constexpr (std::is_same_v<Held, Plain>) {
      static std::map<std::string, Plain> copies;
      return &(copies[name.text] = held);
    } else if constexpr (std::is_same_v<Held, void*>) {
      return static_cast<T*>(held);
    } else {
      if constexpr (std::is_same_v<Held, Array> && !std::is_void_v<T>) {
        bool typed = held.address.index() != 0;
        auto same = [](auto* first) { return std::is_same_v<decltype(first), Plain*>; };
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
