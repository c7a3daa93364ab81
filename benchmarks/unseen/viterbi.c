// The score of the likeliest path to each state of a hidden Markov model.
void viterbi(int steps, int n, const float move[n][n], const float emit[steps][n], float v[steps][n]) {
  for (int t = 1; t < steps; t++)
    for (int s = 0; s < n; s++) {
      float best = -1e30f;
      for (int r = 0; r < n; r++) best = v[t - 1][r] + move[r][s] > best ? v[t - 1][r] + move[r][s] : best;
      v[t][s] = best + emit[t][s];
    }
}
