#include <henson/context.h>

#include <henson/data.hpp>
#include <henson/field.hpp>
#include <iostream>

#include "../clock.h"

int main(int, char** argv) {
  int passes = std::stoi(argv[1]), saves = std::stoi(argv[2]);
  std::vector<double> x(16);
  double start = nanoseconds(), sum = 0;
  for (int t = 0; t < passes; ++t, henson_yield()) {
    if (saves == 2) {
      henson::save("u", henson::Field(x.data(), 4, 4).ghosts(1, 1).start(2, 2));
      sum += henson::load_blocks<double, 2>("u")[0](0, 0);
    }
    if (saves != 1) continue;
    henson::save("step", t), henson::save("time", 1.0 * t), henson::save("delta", 1.0);
    henson::save("density", x);
    sum += henson::get<int>(henson::load("step")) + henson::get<double>(henson::load("time"));
    sum += henson::get<double>(henson::load("delta"));
    sum += henson::get<henson::Array>(henson::load("density")).count;
  }
  std::cout << (nanoseconds() - start) / passes << ' ' << sum << '\n';
}
