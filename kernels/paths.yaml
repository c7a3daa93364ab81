sizes: {n: 900}
