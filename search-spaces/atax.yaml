# One pass over A: a few rows are multiplied by x, then added into y while they are still in the cache.
sizes: {m: 3001, n: 2999}
parameters:
  ROWS: [4, 1, 2, 8]
  THREADS: [true, false]
start: [{}]
recipe:
  - {unroll_and_jam: {i: ROWS}, when: ROWS > 1}
  - vectorize: j
  - {parallel: i, when: THREADS}
