sizes: {n: 4000, m: 8000}
