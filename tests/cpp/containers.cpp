// The standard containers, range-for, and the user's own classes.
#include <array>
#include <memory>
#include <span>
#include <vector>
#include "show.h"

#ifndef INDEX
#define INDEX int
#endif

class Matrix {
 public:
  Matrix(int rows, int columns) : rows_(rows), columns_(columns), data_(rows * columns) { draw_all(data_); }
  double &operator()(int i, int j) { return data_[i * columns_ + j]; }
  double operator()(int i, int j) const { return data_[i * columns_ + j]; }
  const double *operator[](int i) const { return &data_[i * columns_]; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  const std::vector<double> &all() const { return data_; }

  void scale(double by) {
    for (double &each : data_) each *= by + rows_;
  }

 private:
  INDEX rows_, columns_;
  std::vector<double> data_;
};

void multiply(const Matrix &a, const Matrix &b, Matrix &c) {
  for (int i = 0; i < c.rows(); i++)
    for (int j = 0; j < c.columns(); j++)
      for (int k = 0; k < a.columns(); k++) c(i, j) += a(i, k) * b[k][j];
}

template <class T, int Rank> class Storage {
 protected:
  std::unique_ptr<T[]> cells;
  std::size_t extent[Rank];
  static constexpr int halo = 1;
};

template <class T> struct Field : Storage<T, 2> {
  Field(std::size_t rows, std::size_t columns) {
    this->cells = std::make_unique<T[]>((rows + 1) * columns);
    this->extent[0] = rows, this->extent[1] = columns;
  }
  T &operator()(std::size_t i, std::size_t j = 0) const {
    const std::size_t at = (i + this->halo) * this->extent[1] + j;
    return this->cells[at];
  }
};

void spread(const Field<float> &field, const std::vector<std::vector<double>> &table) {
  for (std::size_t i = 0; i < table.size(); i++)
    for (std::size_t j = 1; j < table[i].size(); j++) field(i, j) = table[i][j] + field(i);
}

struct Point {
  double x = 0, y = 0;
  Point() = default;
  Point(double x, double y) : x(x), y(y) {}
  Point operator+(const Point &other) const { return {x + other.x, y + other.y}; }
};

struct Weights {
  std::array<double, 2> of;
  Weights(double first) { of[0] = first, of[1] = 3; }
};

static double dot(std::span<const double> a, std::span<const double> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); i++) sum += a[i] * b[i];
  return sum;
}

struct Swarm {
  std::vector<Point> places;
  std::vector<std::array<double, 2>> speeds;
  std::array<double, 2> wind{0.5, 2};

  void move(std::span<double> energy) {
    for (std::size_t i = 0; i < places.size(); i++) {
      std::array<double, 2> speed = speeds[i], weights = {1, 3};
      weights = Weights(weights[1]).of;
      for (std::size_t axis = 0; axis < speed.size(); axis++) speed[axis] += wind[axis];
      places[i] = places[i] + Point(speed[0], speed.back());
      energy[i] = dot(speed, weights);
    }
  }
};

int main() {
  Matrix a(20, 30), b(30, 25), c(20, 25);
  multiply(a, b, c);
  c.scale(2);
  show_all(c.all());

  std::vector<std::vector<double>> table(9, std::vector<double>(11));
  Field<float> field(9, 11);
  draw_all(table[3]), draw_all(table[8]);
  spread(field, table);
  show(field(3, 4)), show(field(8, 10));
  table[3].resize(5), table[3][4] = 7, table[3].shrink_to_fit();
  spread(field, table);
  show(field(3, 4)), show(field(3, 5));

  Swarm swarm{std::vector<Point>(40), std::vector<std::array<double, 2>>(40)};
  std::vector<double> energy(40);
  draw_all(swarm.speeds[7]), draw_all(swarm.speeds[39]);
  swarm.move(energy);
  show_all(energy), show(swarm.places[7].x), show(swarm.places[39].y);
}
