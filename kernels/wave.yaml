sizes: {passes: 20, n: 160}
