sizes: {n: 300}
parameters: {FAULT: [0, 1, 2, 3], LANES: [1, 8]}
constraints: [FAULT == 0 or LANES == 8]
inputs: {a: [0, 2]}
kernel:
  name: rows
  arguments:
    - {name: n, type: int, value: n}
    - {name: scale, type: float, value: 0.5}
    - {name: a, type: float, length: n * n}
    - {name: sums, type: float, length: n, access: write}
