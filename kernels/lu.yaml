sizes: {n: 1300}
inputs: {a: diagonally_dominant}
