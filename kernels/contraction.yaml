sizes: {o: 24, v: 48}
