sizes: {h: 3000, w: 4000}
