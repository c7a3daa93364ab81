sizes: {m: 3000, n: 2500}
