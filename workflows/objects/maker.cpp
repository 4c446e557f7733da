// Makes objects of classes that only it knows, and lends each by its address.
#include <henson/context.h>
#include <henson/data.h>

#include <cmath>
#include <iostream>
#include <memory>

#include "shape.hpp"

namespace {

template <class Base>
struct Scaled : Base {
  double size = 1;
  void scale(double factor) override {
    if (factor <= 0) throw std::domain_error("a " + this->name() + " cannot vanish");
    size *= factor;
  }
};

struct Square : Scaled<Shape> {
  std::string name() const override { return "square"; }
  double area() const override { return size * size; }
};

struct Disc : Scaled<Round> {
  std::string name() const override { return "disc"; }
  double area() const override { return M_PI * size * size; }
  double radius() const override { return size; }
};

}  // namespace

int main() {
  std::unique_ptr<Shape> shapes[] = {std::make_unique<Square>(), std::make_unique<Disc>()};
  for (auto& shape : shapes) {
    henson_save_pointer("shape", shape.get());
    henson_yield();
    std::cout << "the maker's " << shape->name() << " now has an area of " << shape->area() << '\n';
  }
}
