sizes: {m: 3001, n: 2999}
