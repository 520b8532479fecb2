#!/usr/bin/env python3
"""Writes the tables of keys in docs/results.md from docs/schemas.

Usage: schema_tables.py [PAGE]

A table follows each comment such as <!-- keys: result.json#/$defs/region name count self -->. Without names, it has the
keys that the schema lists in place. With names, it has just those, which may also come from what the schema refers to.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The shapes that the page describes once, the most specific first.
SHAPES = ("usage", "energy")

Schema = dict[str, Any]


def follow(file: str, reference: str) -> tuple[str, Schema]:
    name, _, pointer = reference.partition("#")
    schema = json.loads((DOCS / "schemas" / (name or file)).read_text())
    for step in pointer.split("/")[1:]:
        schema = schema[step]
    return name or file, schema


def bases(file: str, schema: Schema) -> list[tuple[str, str, Schema]]:
    """The name, file and content of each definition that a schema includes, however indirectly."""
    found = []
    for reference in (part["$ref"] for part in [schema, *schema.get("allOf", [])] if "$ref" in part):
        its_file, base = follow(file, reference)
        found += [(reference.rpartition("/")[2], its_file, base), *bases(its_file, base)]
    return found


def type_of(file: str, schema: Schema) -> str:
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    included = [name for name, _, _ in bases(file, schema)]
    words = {"object": next((shape for shape in SHAPES if shape in included), "object")}
    if "items" in schema:
        words["array"] = "array of " + type_of(file, schema["items"])
    return " or ".join(words.get(one, one) for one in types)


def row(key: str, file: str, schema: Schema) -> str:
    meaning, _, unit = schema["description"].removesuffix("]").partition(" [")
    if values := schema.get("enum", schema.get("examples")):
        meaning += ": " + ", ".join(f"`{value}`" for value in values)
    meaning = re.sub(r"(?<!\S)(--[a-z-]+|\w+_\w+)", r"`\1`", meaning)
    meaning = re.sub(r"[\w-]+\.md", r"[\g<0>](\g<0>)", meaning)
    return f"| `{key}` | {type_of(file, schema)} | {unit} | {meaning} |\n"


def table(found: re.Match[str]) -> str:
    reference, *names = found[2].split()
    file, schema = follow("", reference)
    keys = {
        key: (its_file, value)
        for _, its_file, part in [*bases(file, schema), ("", file, schema)]
        for key, value in part.get("properties", {}).items()
    }
    rows = "".join(row(key, *keys[key]) for key in names or schema["properties"])
    return f"{found[1]}\n\n| Key | Type | Unit | Meaning |\n| --- | --- | --- | --- |\n{rows}"


def main(page: Path) -> None:
    page.write_text(re.sub(r"(<!-- keys: ([^>]+) -->)\n(?:\n(?:\|.*\n)+)?", table, page.read_text()))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "results.md")
