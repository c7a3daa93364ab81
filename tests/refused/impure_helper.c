// refused: 4: the static variable `calls` keeps state
static int next(void) { static int calls; return calls++; }
void number(int n, int *a) {
  for (int i = 0; i < n; i++) a[i] = next();
}
