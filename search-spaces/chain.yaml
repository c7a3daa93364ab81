sizes: {n: 700}
parameters:
  ROWS: [6, 4]
  VECTORS: [2, 3, 4]
  TI: [48, 24, 96]
  TK: [256, 128, 512]
  OUTER_FIRST: [false, true]
start: [{}]
recipe:
  - plan: {rows: ROWS, columns: VECTORS, tile_outer: TI, tile_sum: TK, outer_first: OUTER_FIRST}
