sizes: {m: 3000, n: 3000}
