sizes: {n: 1200}
