sizes: {options: 64, steps: 1500}
