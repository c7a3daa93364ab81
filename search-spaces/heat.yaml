# Skewed so that tiles span several time steps, and run as a wavefront.
sizes: {passes: 20, n: 3000}
parameters:
  TT: [8, 4, 16]
  TI: [32, 16, 64]
  TJ: [1024, 256, 512, 2048]
start: [{}]
recipe:
  - shift: {loop: i, by: 1}
    in: S1
  - shift: {loop: j, by: 1}
    in: S1
  - skew: {loop: i, by: t, factor: 2}
  - skew: {loop: j, by: t, factor: 2}
  - fuse: i
  - fuse: j
  - tile: {t: TT, i: TI, j: TJ}
  - distribute: j
  - skew: {loop: t_tile, by: i_tile}
  - parallel: {loop: i_tile, dynamic: true}
  - vectorize: j
