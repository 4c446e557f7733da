// The clock of the built-in `timer`.
#ifndef HENSON_TIME_HPP
#define HENSON_TIME_HPP

#include <chrono>
#include <cstdio>
#include <string>

namespace henson {

using time_type = unsigned long long;

// Nanoseconds since 1970.
inline time_type get_time() {
  auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(now).count();
}

// As HH:MM:SS.microseconds.
inline std::string clock_to_string(time_type nanoseconds) {
  time_type seconds = nanoseconds / 1000000000;
  char text[48];
  std::snprintf(text, sizeof text, "%02llu:%02llu:%02llu.%06llu", seconds / 3600, seconds / 60 % 60,
                seconds % 60, nanoseconds / 1000 % 1000000);
  return text;
}

}  // namespace henson

#endif
