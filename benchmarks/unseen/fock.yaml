sizes: {n: 56}
