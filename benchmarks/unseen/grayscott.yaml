sizes: {steps: 30, n: 1200}
inputs: {u: [0, 1], v: [0, 1]}
