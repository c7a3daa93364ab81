# The time loop stays on the host.
sizes: {passes: 10, n: 8192}
tile: [[16, 8, 32], [64, 32, 128]]
block: [[8, 4], [32, 64]]
placement: {u: [global, shared], v: [global, shared]}
constraints: ["block_1 <= tile_1"]
start: [{}]
