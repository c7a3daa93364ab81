sizes: {n: 40000, k: 64, d: 32}
