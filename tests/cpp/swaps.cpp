// Time loops that swap their buffers.
#include <algorithm>
#include <utility>
#include <vector>
#include "show.h"

using Line = std::vector<double>;

static double square(const double &x) { return x * x; }

class String {
  Line before = Line(60), now = before, next = before;

 public:
  String() { draw_all(before), draw_all(now); }
  void print() const { show_all(before), show_all(now), show_all(next); }
  void step(std::size_t i) { next[i] = (now[i - 1] + now[i + 1]) / 2 - square(std::min(before[i], 0.5)) / 9; }
  void turn() { before.swap(now), std::swap(now, next); }
};

void vibrate(std::vector<String> &strings, int which, int steps) {
  for (int t = 0; t < steps; t++) {
    for (std::size_t i = 1; i < 59; i++) strings[which].step(i);
    strings[which].turn();
  }
}

void diffuse(int steps, Line &old, Line &fresh, const Line &source) {
  for (int t = 0; t < steps; t++) {
    for (std::size_t i = 1; i < 40; i++) fresh[i] = old[i - 1] / 2 + source[i];
    std::swap(old, fresh);
  }
}

void by_pointers(int steps, double *&old, double *&fresh, double *const &source) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < 40; i++) fresh[i] = old[i - 1] / 2 + source[i];
    std::swap(old, fresh);
  }
}

int main() {
  std::vector<String> strings(2);
  for (int steps : {3, 4, 5, 1}) vibrate(strings, 1, steps), strings[1].print();

  Line a(40), b(40), c(40), longer(50);
  draw_all(a), draw_all(c);
  diffuse(3, a, b, c), diffuse(2, a, b, c), diffuse(3, a, b, b), diffuse(3, a, longer, c);
  show_all(a), show_all(b), show_all(longer);

  double *old = a.data(), *fresh = b.data();
  by_pointers(3, old, fresh, c.data()), by_pointers(3, old, fresh, fresh);
  show(old[9]), show(fresh[9]);
}
