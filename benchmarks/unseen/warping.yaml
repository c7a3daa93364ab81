sizes: {n: 2500, m: 2500}
