sizes: {elements: 4000}
