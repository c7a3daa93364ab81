// Test data, and results in the form that observe.h prints.
#include <cstdio>

inline double draw() {
  static unsigned long state = 1;
  state = state * 6364136223846793005UL + 1442695040888963407UL;
  return (state >> 11) / 9007199254740992.0 - 0.5;
}

inline void show(double value) { std::printf("d %.17g\n", value); }
inline void show(float value) { std::printf("f %.9g\n", value); }
inline void show(int value) { std::printf("i %d\n", value); }

template <class Range> void draw_all(Range &&all) {
  for (auto &each : all) each = draw() * 8;
}

template <class Range> void show_all(const Range &all) {
  for (auto each : all) show(each);
}
