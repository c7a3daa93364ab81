sizes: {h: 480, w: 640, range: 32}
