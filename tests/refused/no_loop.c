// refused: 1: there is no counted loop
int twice(int x) { return 2 * x; }
