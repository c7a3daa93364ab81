sizes: {passes: 50, n: 2500}
