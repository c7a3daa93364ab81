// The acceleration of each of n bodies under softened gravity.
#include <math.h>
void nbody(int n, const float position[n][3], const float mass[n], float pull[n][3]) {
  for (int i = 0; i < n; i++) {
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < n; j++) {
      const float dx = position[j][0] - position[i][0], dy = position[j][1] - position[i][1], dz = position[j][2] - position[i][2];
      const float square = dx * dx + dy * dy + dz * dz + 0.01f, weight = mass[j] / (square * sqrtf(square));
      x += weight * dx, y += weight * dy, z += weight * dz;
    }
    pull[i][0] = x, pull[i][1] = y, pull[i][2] = z;
  }
}
