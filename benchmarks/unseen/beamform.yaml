sizes: {beams: 128, antennas: 256, samples: 4096}
