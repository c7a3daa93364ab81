# Formats for spmv.c on the CPU. Give the matrix with --matrix FILE.mtx.
parameters:
  FORMAT: [csr, bcsr, ell, dia]
  ROWS: [1, 2, 3, 4]
  COLUMNS: [1, 2, 3, 4]
constraints: ["FORMAT == 'bcsr' or ROWS * COLUMNS == 1"]
recipe:
  - sparse: {format: FORMAT, block: [ROWS, COLUMNS]}
  - parallel: r
