#include <fstream>
#include <vector>

namespace cache {
std::vector<int> seen;
}

int remembers(int x) {
  cache::seen.push_back(x);
  return cache::seen.size();
}

void logs(int x) { std::ofstream("log") << x; }
