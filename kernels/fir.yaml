sizes: {n: 2000000, taps: 200}
