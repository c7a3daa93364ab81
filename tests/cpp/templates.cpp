// Complex numbers, lambdas, and templates with several instances.
#include <array>
#include <complex>
#include <deque>
#include <vector>
#include "show.h"

#ifndef TAPS
#define TAPS 3
#endif

using namespace std;

void rotate(int n, const complex<double> *in, complex<double> *out, complex<double> gain, double *power) {
  for (int i = 0; i < n; i++) {
    const complex<double> turn = polar(1.0, 0.1 * i), shift(0.5, in[i].real());
    out[i] = gain * conj(in[i]) * turn + shift / 2.0;
    out[i] -= exp(shift) * 2.5i;
    power[i] = norm(out[i]) + abs(in[i]);
  }
}

template <class Body> void repeat(int count, Body body) {
  for (int at = 0; at < count; at++) body(at);
}

void relax(int n, const vector<double> &in, vector<double> &out, double weight) {
  const auto at = [&in, n](int i, int j) { return in[i * n + j]; };
  auto blend = [=](auto a, auto b) { return weight * a + (1 - weight) * b; };
  for (int i = 1; i < n; i++) {
    double bias = i;
    const auto biased = [bias](double x) { return x + bias; };
    bias = 0;
    repeat(n, [&](int j) { out[i * n + j] = biased(blend(at(i, j), at(i - 1, j))) + bias; });
  }
}

template <int Power, class T> T raised(T x) {
  if constexpr (Power == 1) return x;
  else return x * raised<Power - 1>(x);
}

template <int Power, class Sequence> void raise_all(Sequence &all) {
  for (size_t i = 0; i < all.size(); i++) {
    typename Sequence::value_type value = raised<Power>(all[i]);
    all[i] = value;
  }
}

constexpr int taps = TAPS;

template <class T> class Filter {
  static constexpr int gain = 2;
  vector<T> signal = vector<T>(60, 1);

 public:
  void run(const T *in) {
    for (int i = 0; i < 50; i++) {
      array<T, taps> window{};
      for (size_t k = 0; k < window.size(); k++) window[k] = in[i + k];
      for (T each : window) signal[i] += gain * each;
    }
  }
  void print() const { show_all(signal); }
};

int main() {
  complex<double> in[30], out[30];
  double power[30];
  draw_all(power), in[3] = {1, 2}, in[29] = {draw(), draw()};
  rotate(30, in, out, {0.5, -2}, power);
  show_all(power), show(out[3].real()), show(out[29].imag());

  vector<double> grid(400), next(400);
  vector<float> singles(60);
  deque<double> queue(20);
  draw_all(grid), draw_all(singles), draw_all(queue);
  relax(20, grid, next, 0.75);
  raise_all<2>(grid), raise_all<3>(grid), raise_all<2>(singles), raise_all<2>(queue);
  show_all(next), show_all(grid), show_all(singles), show_all(queue);

  Filter<double> wide;
  Filter<float> narrow;
  wide.run(next.data() + 100), narrow.run(singles.data());
  wide.print(), narrow.print();
}
