// refused: 4: `fib` is recursive
static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
void table(int n, int *a) {
  for (int i = 0; i < n; i++) a[i] = fib(i);
}
