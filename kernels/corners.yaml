sizes: {h: 700, w: 900}
