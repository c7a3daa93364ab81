# The loop over pivots stays on the host.
sizes: {n: 2048}
inputs: {a: diagonally_dominant}
tile: [[16, 8, 32], [32, 64, 128]]
block: [[8, 4], [32]]
placement: {a: [global, shared]}
start: [{}]
