sizes: {m: 4096, n: 4096, p: 4096}
tile: [[64, 32, 128], [64, 32, 128], [16, 8, 32]]
block: [[16, 8], [16, 32]]
grid: auto
placement: {a: [shared, global, texture], b: [shared, global], c: [registers, global]}
constraints: ["(tile_0 + tile_1) * (tile_2 + 1) * 8 <= 49152"]   # the tiles fit in shared memory
start: [{}]
