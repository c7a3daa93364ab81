sizes: {n: 1300}
inputs: {a: positive_definite}
