sizes: {n: 1000, m: 900}
inputs: {l: diagonally_dominant}
