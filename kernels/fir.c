// A filter of any length over a signal.
void fir(int n, int taps, const float in[n + taps], const float weight[taps], float out[n]) {
  for (int i = 0; i < n; i++) {
    out[i] = 0;
    for (int k = 0; k < taps; k++)
      out[i] += weight[k] * in[i + k];
  }
}
