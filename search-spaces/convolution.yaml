sizes: {filters: 64, depth: 64, h: 112, w: 112}
parameters:
  FILTERS: [4, 6, 8]           # in the register tile
  VECTORS: [2, 1, 3]
  ORDER: {permutations: [f, y]}
start: [{}]
recipe:
  - permute: ORDER
  - parallel: ORDER[0]
  - vectorize: x
  - unroll_and_jam: {f: FILTERS, x: VECTORS}
  - unroll: {dx: 3}
  - copy: {array: out, at: x, into: registers}
