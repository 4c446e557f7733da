// Reads all its input, changes the global locale, and exits with files open.
#include <henson/context.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

struct Grouped : std::numpunct<char> {
  std::string do_grouping() const override { return "\3"; }
};

std::ofstream summary;

int main(int count, char** words) {
  int seed = std::atoi(words[count - 1]);
  if (seed % 2) std::locale::global(std::locale(std::locale(), new Grouped));
  std::string word;
  std::cin >> word;
  henson_yield();
  std::ofstream result("result");
  result << 1000000 * seed << std::endl;
  summary.open("summary");
  do summary << word << '\n';
  while (std::cin >> word);
  std::exit(0);
}
