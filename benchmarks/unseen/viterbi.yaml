sizes: {steps: 400, n: 400}
