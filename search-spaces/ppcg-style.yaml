# What PPCG's tile, block and memory options span, for any kernel: no vectors, pipelines, shared sums, tensor cores,
# splitting, graphs or tiles over time. scripts/gpu.sh holds the automatic space against it.
parameters:
  RESCHEDULE: [true, false]
  SERIALIZE: [false, true]
  BLOCK: [[16, 32], [16, 16], [8, 32], [4, 32], [8, 16], [2, 64], [1, 128], [8, 8]]
  ROWS: [2, 1, 4, 8]
  COLUMNS: [1, 2, 4, 8]
  DEPTH: [32, 8, 16, 64]
  COPIES: [true, false]
start: [{}]
recipe:
  - {schedule: {isl: {schedule-outer-coincidence: true, schedule-serialize-sccs: SERIALIZE}}, when: RESCHEDULE}
  - plan: {block: BLOCK, rows: ROWS, columns: COLUMNS, tile_sum: DEPTH, pack: COPIES,
           vectorize: false, reduce: false, tensor_cores: false, split: false}
