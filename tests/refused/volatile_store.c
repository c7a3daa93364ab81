// refused: 4: `port` is volatile
void send(int n, const int *data, volatile int *port) {
  for (int i = 0; i < n; i++)
    *port = data[i];
}
