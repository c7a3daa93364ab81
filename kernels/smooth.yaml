sizes: {h: 2000, w: 3000}
