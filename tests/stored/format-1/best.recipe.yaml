format: 1
target: cpu
exact: false
flags: []
build: "cc -O2 -ftree-vectorize -march=native -fopenmp -fno-math-errno -ffp-contract=fast -c FILE.c"
recipe:
  - tile: {i: 3}
