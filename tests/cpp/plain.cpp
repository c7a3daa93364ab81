// Loops as in C, among namespaces, references, constants and overloads.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include "show.h"

#ifndef WIDTH
#define WIDTH 24
#endif
#ifndef REAL
#define REAL double
#endif

const char *banner = R"(a "raw" { string)";

namespace physics {
using real = REAL;
constexpr int halo = 2, width = WIDTH;
constexpr real decay = 0.25;
enum class Side { low, high };
enum Direction { left, right };
double scale = 3;

inline void split(real x, real &whole, real &rest) {
  whole = std::floor(x);
  rest = x - whole;
}

void smooth(int n, const real *in, real *out, Side side, Direction direction) {
  const double scale = 0.5;
  for (int i = halo; i < n - halo; i++)
    for (auto j = 0; j < width; j++) {
      real whole, rest;
      split(in[i * width + j], whole, rest);
      auto &cell = out[i * width + j];
      cell = decay * (in[(i - halo) * width + j] + in[(i + halo) * width + j]) + whole * scale;
      if (side == Side::high and direction - 1 < 0) cell += rest * physics::scale;
    }
}
}  // namespace physics

extern "C" void extremes(std::size_t n, const float *x, float &least, double &norm) {
  using std::abs;
  least = std::numeric_limits<float>::max();
  for (std::size_t i = 0; i < n; ++i) {
    least = std::min(least, std::sqrt(abs(x[i])));
    norm += std::pow(x[i], 2) + std::max({static_cast<double>(x[i]), 0.5, -1.0}) + std::abs(int(x[i]));
  }
}

double sum_by_reference(int n, const physics::real *x) {
  double sum = 0;
  const double &seen = sum;
  for (int i = 0; i < n; i++) sum += x[i];
  return seen;
}

void add_to_each(int n, physics::real *x, const physics::real &step) {
  for (int i = 0; i < n; i++) x[i] += step;
}

int main() {
  static physics::real in[30 * WIDTH], out[30 * WIDTH];
  float x[50], least;
  double norm = 0;
  draw_all(in), draw_all(x);
  physics::smooth(30, in, out, physics::Side::high, physics::left);
  extremes(50, x, least, norm);
  add_to_each(40, out, in[0]);
  add_to_each(40, in, in[7]);
  show(sum_by_reference(60, in));
  show_all(in), show_all(out), show(least), show(norm);
}
