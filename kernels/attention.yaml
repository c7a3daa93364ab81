sizes: {n: 1500, d: 64}
