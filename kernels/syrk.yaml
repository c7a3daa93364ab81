sizes: {n: 1200, p: 900}
