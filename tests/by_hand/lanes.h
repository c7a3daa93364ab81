static float total(const float *part) {
  float sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += part[lane];
  return sum;
}
