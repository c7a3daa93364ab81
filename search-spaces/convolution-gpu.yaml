sizes: {filters: 128, depth: 64, h: 224, w: 224}
tile: [[4, 1, 8], [8, 16], [32, 64], [4, 8]]
block: [[1], [8, 4], [32]]
placement: {in: [shared, global], weight: [shared, global, texture], out: [registers]}
start: [{}]
