sizes: {sweeps: 30, n: 1200}
