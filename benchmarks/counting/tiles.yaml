# 10^8 points under constraints of the kind that GPU kernels have.
parameters:
  BX: {from: 8, to: 80, step: 8}
  BY: {from: 1, to: 10}
  TX: {from: 1, to: 10}
  TY: {from: 1, to: 10}
  TK: {from: 4, to: 40, step: 4}
  VECTOR: {from: 1, to: 10}
  UNROLL: {from: 1, to: 10}
  STAGES: {from: 1, to: 10}
constraints:
  - 32 <= BX * BY <= 512
  - (BX * TX + BY * TY) * TK * STAGES * 4 <= 163840
  - TX * TY + VECTOR * UNROLL <= 100
  - TK % UNROLL == 0
  - BX * TX % VECTOR == 0 and BX * BY % 16 == 0
recipe: []
