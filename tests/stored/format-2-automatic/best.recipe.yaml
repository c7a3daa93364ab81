format: 1
target: cpu
exact: false
flags: []
build: "cc -O2 -ftree-vectorize -march=native -fopenmp -fno-math-errno -ffp-contract=fast -c FILE.c"
regions: f0ebc49bfcf0726f1b5a169c
found_in: [scale, shift]
recipe:
  - permute: [i, j]
    in: [S0]
  - permute: [i, j]
    in: [S0]
  - parallel: {loop: i, dynamic: false}
    in: [S0]
  - simd: {loop: j, width: 4}
    in: [S0]
  - unroll_and_jam: {i: 4}
    in: [S0]
  - permute: [i_jam]
    in: [S0]
  - permute: [i, j]
    in: [S1]
  - permute: [i, j]
    in: [S1]
  - parallel: {loop: i, dynamic: false}
    in: [S1]
  - simd: {loop: j, width: 4}
    in: [S1]
  - unroll_and_jam: {i: 4}
    in: [S1]
  - permute: [i_jam]
    in: [S1]
