sizes: {filters: 64, depth: 64, h: 112, w: 112}
