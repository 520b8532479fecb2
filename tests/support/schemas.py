"""The published JSON Schemas, made strict."""

import json
from functools import cache

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from evidence.program import ROOT


def published():
    return {path.name: json.loads(path.read_text()) for path in sorted((ROOT / "docs/schemas").glob("*.json"))}


def parts_of(schema):
    """This schema and all within it."""
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in inner + ([schema["items"]] if "items" in schema else []):
        yield from parts_of(part)


def strict(schemas):
    """Allows no unlisted key or word. Definitions have no type, and are closed where they are used."""
    for part in (part for schema in schemas.values() for part in parts_of(schema)):
        if "object" in part.get("type", ""):
            part["unevaluatedProperties"] = False
        if "examples" in part:
            part["enum"] = part["examples"]
    return schemas


@cache
def registry(is_strict):
    schemas = strict(published()) if is_strict else published()
    return Registry().with_resources((name, Resource.from_contents(schema)) for name, schema in schemas.items())


def faults_of(kind, document, is_strict=True):
    validator = Draft202012Validator({"$ref": f"{kind}.json"}, registry=registry(is_strict))
    return [f"{fault.json_path}: {fault.message[:200]}" for fault in validator.iter_errors(document)]
