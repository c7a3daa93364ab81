sizes: {n: 200, rank: 64}
