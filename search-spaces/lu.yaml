sizes: {n: 1100}
inputs: {a: diagonally_dominant}
parameters:
  TK: [32, 16, 64]
  TI: [32, 16, 64]
  TJ: [256, 128, 512]
  RESCHEDULE: [true, false]
  ROWS: [4, 2, 6]
start: [{}]
recipe:
  - {schedule: {}, when: RESCHEDULE}
  - plan: {tile_sum: TK, tile_outer: TI, tile_inner: TJ, rows: ROWS}
