# 10^8 points under one constraint that needs every parameter, so that nothing can be pruned.
parameters:
  A: {from: 1, to: 10}
  B: {from: 11, to: 20}
  C: {from: 21, to: 30}
  D: {from: 31, to: 40}
  E: {from: 41, to: 50}
  F: {from: 51, to: 60}
  G: {from: 61, to: 70}
  H: {from: 71, to: 80}
constraints: [(A * H + B * G + C * F + D * E + A * B * C * D * E * F * G * H) % 11 == 3]
recipe: []
