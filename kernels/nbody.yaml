sizes: {n: 6000}
