// The squared distance from each point to its nearest centre.
void kmeans(int n, int k, int d, const float x[n][d], const float c[k][d], float nearest[n]) {
  for (int i = 0; i < n; i++) {
    float best = 1e30f;
    for (int j = 0; j < k; j++) {
      float s = 0;
      for (int f = 0; f < d; f++) s += (x[i][f] - c[j][f]) * (x[i][f] - c[j][f]);
      best = s < best ? s : best;
    }
    nearest[i] = best;
  }
}
