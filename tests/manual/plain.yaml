recipe: [plan: {pack: false, reduce: false, rows: 1, columns: 1}]
