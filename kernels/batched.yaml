sizes: {count: 200, n: 120}
