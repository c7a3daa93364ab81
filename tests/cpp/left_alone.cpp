// Each loop with a comment has something that no region may have. The comment is a part of the message.
#include <algorithm>
#include <cassert>
#include <vector>

struct Counted { double value; ~Counted(); };
struct Shape { virtual double area(int) const { return 1; } };
struct Opaque { double value; friend Opaque operator*(Opaque, Opaque); };
struct Defaults { double low, high = 7; };
struct Inside { double own[2], *at; Inside() : at(own) {} };
class Sealed { double value; public: double get() const { return value; } };
struct Pair { double first, second; };

void loops(int n, double *a, double *b, const Shape &shape, Opaque *o, Sealed *sealed, Pair (&pairs)[9], std::vector<double> &v, std::vector<bool> &bits) {
  for (int i = 0; i < n; i++) { Counted c{a[i]}; a[i] = c.value; }  // which has a destructor
  for (int i = 0; i < n; i++) a[i] = shape.area(i);  // the virtual function `Shape::area`
  for (int i = 0; i < n; i++) o[i] = o[i] * o[i];  // `operator*`, which is not defined
  for (int i = 0; i < n; i++) if (a[i]++ < 0) throw i;  // `throw`
  for (int i = 0; i < n; i++) try { a[i] = 1; } catch (...) {}  // a `try` block
  for (int i = 0; i < n; i++) a[i] = v.at(i);  // may throw an exception
  for (int i = 0; i < n; i++) v.push_back(a[i]);  // `std::vector::push_back`
  for (int i = 0; i < n; i++) { std::vector<double> copy = v; a[i] = copy[0]; }  // memory of its own
  for (int i = 0; i < n; i++) a[i] = bits[i];  // `std::_Bit_reference::operator bool`
  for (int i = 0; i < n; i++) { Defaults d{a[i]}; a[i] = d.high; }  // default values
  for (int i = 0; i < n; i++) { Inside in; in.at[0] = 1; a[i] = in.own[0]; }  // point into its own object
  for (int i = 0; i < n; i++) a[i] = sealed[i].get();  // the private member `value`
  for (int i = 0; i < n; i++) { double &side = i % 2 ? a[i] : b[i]; side = 0; }  // a reference to the result of `?:`
  for (int i = 0; i < n; i++) { int at = i; a[at++] = at; }  // left side changes
  for (int i = 0; i < n; i++) if (a[i] = 0; b[i] > 0) a[i] = 1;  // an initializer in a condition
  for (auto &[first, second] : pairs) first = second;  // a structured binding
  for (int i = 0; i < n; i++) { static const double first = a[i]; b[i] = first; }  // `first` keeps state
  for (int i = 0; i < n; i++) a[i] = (assert(i < n), i);  // -DNDEBUG
  int late = 1;
  auto stale = [late](int i) { return late * i; };
  auto counting = [late]() mutable { return late++; };
  late = 2;
  for (int i = 0; i < n; i++) a[i] = stale(i);  // a lambda has captured `late`
  for (int i = 0; i < n; i++) a[i] = counting();  // `mutable`
  [=] { for (int i = 0; i < n; i++) a[i] = 0; }();  // a loop in a lambda
  for (int i = 0; i < n; i++) a[i] = b[i];
}

constexpr void fill(int n, int *a) {
  for (int i = 0; i < n; i++) a[i] = i;  // a `constexpr` function
}

template <class T> void unused(int n, T *a) {
  for (int i = 0; i < n; i++) a[i] = 0;  // has no instance
}
