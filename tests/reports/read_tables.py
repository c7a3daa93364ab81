"""Validates trials.json against Kernel Tuner's T4 schema, and prints trials.parquet and trials.csv as JSON."""

import csv
import importlib.metadata
import json
from pathlib import Path

import jsonschema
import pyarrow.parquet

schema = importlib.metadata.distribution("kernel_tuner").locate_file("kernel_tuner/schema/T4/1.0.0/results-schema.json")
jsonschema.validate(json.loads(Path("trials.json").read_text()), json.loads(schema.read_text()))
table = pyarrow.parquet.read_table("trials.parquet")
with open("trials.csv", newline="") as file:
    cells = list(csv.reader(file))
types = {field.name: str(field.type) for field in table.schema}
print(json.dumps({"types": types, "rows": table.to_pylist(), "csv": cells}))
