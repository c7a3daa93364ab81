sizes: {m: 8192, n: 8192}
parameters:
  THREADS: [64, 32, 128, 256]
  DEPTH: [32, 16, 64]
  STAGE: [shared, global]
constraints: ["THREADS * (DEPTH + 1) * 8 <= 45000"]
start: [{}]
recipe:
  - plan: {block: [THREADS], tile_sum: DEPTH, placement: {a: STAGE}}
