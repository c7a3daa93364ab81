# Packed panels and a register tile of vectors, as a BLAS library has them.
sizes: {m: 1003, n: 1009, p: 997}
parameters:
  ROWS: [6, 4, 8]              # of the register tile
  VECTORS: [2, 3, 4]           # in each of its rows
  PANELS: [8, 4, 12, 20]       # register tiles down one block of a
  TJ: [1056, 576, 288]
  TK: [256, 200, 336, 512]
  UNROLL: [1, 2, 4]
constraints: ["ROWS * VECTORS <= 24"]
start: [{}, {VECTORS: 4}, {ROWS: 4, VECTORS: 3}, {ROWS: 8, VECTORS: 3}]
recipe:
  - distribute: j
  - distribute: i
  - {vectorize: j, in: S0}
  - {parallel: i, in: S0}
  - {tile: {i: ROWS * PANELS, j: TJ, k: TK}, in: S1}
  - {permute: [j_tile, k_tile, i_tile, j, i, k], in: S1}
  - parallel: {loop: i_tile, dynamic: true}
  - {vectorize: j, in: S1}
  - {unroll_and_jam: {i: ROWS, j: VECTORS}, in: S1}
  - {unroll: {k: UNROLL}, when: UNROLL > 1}
  - copy: {array: b, at: k_tile}
  - copy: {array: a, at: i_tile}
  - {copy: {array: c, at: i, into: registers}, in: S1}
