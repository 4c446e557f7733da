// Uses another program's objects: by virtual calls, dynamic_cast and exceptions.
#include <henson/context.h>

#include <henson/data.hpp>
#include <iostream>

#include "shape.hpp"

int main() {
  // In the stop pass the maker has returned, and its objects are gone.
  if (!henson_active() || henson_stop()) return 0;
  Shape* shape = henson::load<Shape>("shape");
  shape->scale(2);
  if (auto* round = dynamic_cast<Round*>(shape)) std::cout << "radius " << round->radius() << '\n';
  try {
    shape->scale(0);
  } catch (const std::domain_error& error) {
    std::cout << error.what() << '\n';
  }
}
