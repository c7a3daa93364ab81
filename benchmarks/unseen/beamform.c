// The power in each beam of an antenna array, from complex weights and samples.
void beamform(int beams, int antennas, int samples, const float wr[beams][antennas], const float wi[beams][antennas],
              const float xr[antennas][samples], const float xi[antennas][samples], float power[beams][samples]) {
  for (int b = 0; b < beams; b++)
    for (int t = 0; t < samples; t++) {
      float re = 0, im = 0;
      for (int a = 0; a < antennas; a++) {
        re += wr[b][a] * xr[a][t] - wi[b][a] * xi[a][t];
        im += wr[b][a] * xi[a][t] + wi[b][a] * xr[a][t];
      }
      power[b][t] = re * re + im * im;
    }
}
