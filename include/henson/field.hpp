// Shaped arrays and fields, for C++17 and later. field.h describes the members.
#ifndef HENSON_FIELD_HPP
#define HENSON_FIELD_HPP

#include <cstdint>
#include <vector>

#include "data.hpp"

namespace henson {

// Describes N dimensions of cells, of which the last varies fastest, for `save`:
//
//   henson::save("rho", henson::Field(u.data(), ny + 4, nx + 4).ghosts(2, 2).start(j0, i0));
template <class T, size_t N>
class Field {
  static_assert(1 <= N && N <= 7, "an array has from 1 to 7 dimensions");
  static_assert(henson_kind_of_<T>::value != HENSON_UNKNOWN, "a field needs a pointer to numbers");

 public:
  // `shape` has the extents of the memory, with the ghosts.
  template <class... Entries>
  Field(T* cells, Entries... shape) : cells_(cells) {
    members_.dims = N;
    members_.start[0] = HENSON_NOT_GIVEN;
    members_.spacing[0] = double(HENSON_NOT_GIVEN);
    set(members_.shape, shape...);
  }

#define HENSON_SETTER_(member)               \
  template <class... Entries>                \
  Field& member(Entries... entries) {        \
    return set(members_.member, entries...); \
  }
  HENSON_SETTER_(stride)
  HENSON_SETTER_(ghosts)
  HENSON_SETTER_(start)
  HENSON_SETTER_(whole)
  HENSON_SETTER_(origin)
  HENSON_SETTER_(spacing)
#undef HENSON_SETTER_

  Field& block(int64_t number) { return members_.block = number, *this; }

  void lend(detail::Name name) const {
    henson_save_layout(name.text, HENSON_TERMINATED, cells_, henson_kind_of_<T>::value, &members_);
  }

 private:
  template <class Entry, class... Entries>
  Field& set(Entry* member, Entries... entries) {
    static_assert(sizeof...(entries) == N, "give one number for each dimension");
    ((*member++ = static_cast<Entry>(entries)), ...);
    return *this;
  }

  T* cells_;
  henson_field members_ = {};
};

template <class T, class... Entries>
Field(T*, Entries...) -> Field<T, sizeof...(Entries)>;

// Lends the cells.
template <class T, size_t N>
void save(detail::Name name, const Field<T, N>& field) {
  field.lend(name);
}

// An array or a block of a field, in place. `block(j, i)` is a cell, counted from its first.
template <class T, size_t N>
struct Block : henson_field {
  T* cells;

  template <class... Indices>
  T& operator()(Indices... indices) const {
    static_assert(sizeof...(indices) == N, "give one index for each dimension");
    int64_t offset = 0;
    const int64_t* step = stride;
    ((offset += static_cast<int64_t>(indices) * *step++), ...);
    return cells[offset];
  }
};

// This rank's blocks of a field, or an array as one block. There are none outside a workflow.
template <class T, size_t N>
std::vector<Block<T, N>> load_blocks(detail::Name name) {
  std::vector<Block<T, N>> blocks;
  Block<T, N> next;
  while (henson_load_layout(name.text, HENSON_TERMINATED, henson_kind_of_<T>::value, N,
                            int64_t(blocks.size()), &next.cells, &next))
    blocks.push_back(next);
  return blocks;
}

}  // namespace henson

#endif
