// Heat spreads from the middle of a rod. Usage: simulation CELLS STEPS
#include <henson/context.h>
#include <henson/data.hpp>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: simulation CELLS STEPS\n";
    return 2;
  }
  std::vector<double> u(std::stoi(argv[1]));
  u.at(u.size() / 2) = 1;
  for (int step = 1; step <= std::stoi(argv[2]) && !henson_stop(); ++step) {
    const auto old = u;
    for (size_t i = 1; i + 1 < u.size(); ++i) {
      u[i] = 0.25 * old[i - 1] + 0.5 * old[i] + 0.25 * old[i + 1];
    }
    // Name the data, which is not copied, and let the workflow have its turn.
    henson::save("step", step);
    henson::save("u", u);
    henson_yield();
  }
}
