format: 1
target: cpu
exact: false
flags: []
build: "cc -O2 -ftree-vectorize -march=native -fopenmp -fno-math-errno -ffp-contract=fast -c FILE.c"
regions: ccf4f94d5f4017d4c5fae86d
found_in: [matmul]
recipe:
  - permute: [j, i, k]
    in: [S0]
  - tile: {i: 48, j: 1024, k: 128}
    in: [S0]
  - permute: [j_tile, k_tile, i_tile, j, i, k]
    in: [S0]
  - parallel: {loop: i_tile, dynamic: true}
    in: [S0]
  - vectorize: {loop: j, width: 8}
    in: [S0]
  - unroll_and_jam: {i: 6}
    in: [S0]
  - unroll_and_jam: {j: 4}
    in: [S0]
  - copy: {array: a, at: i_tile, into: buffer}
    in: [S0]
  - copy: {array: b, at: k_tile, into: buffer}
    in: [S0]
  - copy: {array: c, at: i, into: registers}
    in: [S0]
  - prefetch: {array: c, at: i, ahead: 0}
    in: [S0]
