// One head of attention: softmax(Q K^T / 8) V for n tokens of width d. The weights, before their division, are left in S.
#include <math.h>
void attention(int n, int d, const float q[n][d], const float key[n][d], const float v[n][d], float s[n][n], float out[n][d]) {
  for (int i = 0; i < n; i++) {
    float most = -1e30f, total = 0;
    for (int j = 0; j < n; j++) {
      s[i][j] = 0;
      for (int k = 0; k < d; k++)
        s[i][j] += q[i][k] * key[j][k];
    }
    for (int j = 0; j < n; j++)
      most = s[i][j] > most ? s[i][j] : most;
    for (int j = 0; j < n; j++) {
      s[i][j] = expf((s[i][j] - most) / 8);
      total += s[i][j];
    }
    for (int k = 0; k < d; k++) {
      out[i][k] = 0;
      for (int j = 0; j < n; j++)
        out[i][k] += s[i][j] * v[j][k];
      out[i][k] /= total;
    }
  }
}
