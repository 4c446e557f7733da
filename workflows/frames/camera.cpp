// Square frames of `side` pixels, row by row, that cover the unit square.
#include <algorithm>
#include <cmath>
#include <random>

// A bright spot on a circle of radius 0.3, under noise. The shutter sticks at every fifth frame.
void expose(int frame, int frames, int side, float* raw) {
  double angle = 2 * M_PI * frame / frames, light = frame % 5 == 4 ? 0 : 1;
  double x = 0.5 + 0.3 * std::cos(angle), y = 0.5 + 0.3 * std::sin(angle);
  std::mt19937 noise(frame);
  for (int k = 0; k < side * side; ++k) {
    double distance = std::hypot((k % side + 0.5) / side - x, (k / side + 0.5) / side - y);
    raw[k] = light * std::exp(-distance * distance / 0.002) + noise() / 4294967296.0 - 0.5;
  }
}

// The mean of 7 x 7 pixels. The border stays black.
void smooth(const float* raw, int side, float* clean) {
  for (int row = 3; row < side - 3; ++row)
    for (int column = 3; column < side - 3; ++column)
      for (int k = 0; k < 49; ++k)
        clean[row * side + column] += raw[(row + k / 7 - 3) * side + column + k % 7 - 3] / 49;
}

// The centre of the pixels that are at least half as bright as the brightest, which it returns.
float locate(const float* clean, int side, double& x, double& y) {
  float brightest = *std::max_element(clean, clean + side * side);
  double count = x = y = 0;
  for (int k = 0; k < side * side; ++k)
    if (clean[k] >= brightest / 2) x += k % side + 0.5, y += k / side + 0.5, ++count;
  x /= count * side, y /= count * side;
  return brightest;
}
