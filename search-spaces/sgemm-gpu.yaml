# The long form on a GPU: each thread keeps ROWS by COLUMNS results in registers.
sizes: {m: 4096, n: 4096, p: 4096, lda: 4096, ldb: 4096, ldc: 4096}
parameters:
  BY: [16, 8]
  BX: [16, 32]
  ROWS: [8, 4]
  COLUMNS: [8, 4]
  TK: [8, 16, 32]
constraints: ["(BY * ROWS + BX * COLUMNS) * TK * 4 <= 49152"]
start: [{}]
recipe:
  - tile: {i: BY * ROWS, j: BX * COLUMNS, k: TK}
  - permute: [k, i, j]
  - map: {grid: [i_tile, j_tile], block: {i: BY, j: BX}}
  - unroll: {k: TK}
  - place: {a: shared, b: shared, c: registers}
