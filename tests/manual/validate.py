"""Holds each text of cases.json against its schema."""

import json
from pathlib import Path

import yaml
from jsonschema import Draft7Validator

for name, text, is_valid in json.loads(Path("cases.json").read_text()):
    schema = json.loads(Path(f"{name}.json").read_text())
    errors = [error.message for error in Draft7Validator(schema).iter_errors(yaml.safe_load(text))]
    assert bool(errors) != is_valid, f"{name}: {text}\n{errors}"
for name in ["space", "recipe", "jobs"]:
    Draft7Validator.check_schema(json.loads(Path(f"{name}.json").read_text()))
