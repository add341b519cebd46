"""Describe the routes in OpenAPI, with the model's own columns and classes."""

from typing import Any

from tallybayes import __version__
from tallybayes._model.model import Model
from tallybayes._server.fields import COUNT_RANGES, ID_LETTERS, PAGE_LESSONS, ROWS
from tallybayes._server.request import MESSAGE_TYPE
from tallybayes._tasks.known_values import commonest_values
from tallybayes._tasks.records import takes_messages, text_column

DESCRIBED_COLUMNS, EXAMPLES = 2000, 50  # No more columns are described, and no more values of each.
_NOTES = {"type": "array", "items": {"type": "string"}}
_SCALAR = ["string", "number", "boolean"]


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": 1, "maxItems": ROWS}


def _named(name: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(summary: str, answer: dict[str, Any], body: dict[str, Any] | None = None) -> dict[str, Any]:
    refusal = {"description": "What is wrong, and the fix.", **_json(_named("Error"))}
    responses = {"200": {"description": "Done.", **_json(answer)}, "default": refusal}
    operation = {"summary": summary, "responses": responses}
    if body is None:
        return {"get": operation}
    return {"post": operation | {"requestBody": {"required": True, **_json(body)}}}


def _take_messages(paths: dict[str, Any], counts: dict[str, Any]) -> None:
    """Add the route that filters a message, and say that the others take one too."""
    message, text = {MESSAGE_TYPE: {"schema": {"type": "string", "format": "binary"}}}, {"type": "string"}
    paths["/filter"] = _operation("Give a message back with the header X-Tallybayes.", {}, {})
    paths["/filter"]["post"]["requestBody"]["content"] = {**message}
    paths["/filter"]["post"]["responses"]["200"]["content"] = message
    taught = {"label": text, "id": text}
    queries = {"/predict": counts, "/learn": taught | {"correct": {"type": "boolean"}}, "/forget": taught}
    for path in queries.keys() & paths.keys():
        paths[path]["post"]["requestBody"]["content"] |= message
        paths[path]["post"]["parameters"] = [
            {"name": name, "in": "query", "description": "Only beside a message.", "schema": schema}
            for name, schema in queries[path].items()
        ]


def _cells(model: Model) -> dict[str, Any]:
    """Describe a row. Any cell may be a string, since "$3,707.17" is a number and "?" is missing."""
    names = model.schema.used[:DESCRIBED_COLUMNS]
    cells, texts, examples = {}, set(model.text_columns), commonest_values(model, names, EXAMPLES)
    for name in names:
        if length := model.vector_columns.get(name):
            cells[str(name)] = {
                "type": ["array", "string", "null"],
                "items": {"type": "number"},
                "minItems": length,
                "maxItems": length,
                "description": f"Read as vector: a list of {length:,} numbers.",
            }
        elif name != model.schema.bag:
            cells[str(name)] = {
                "type": ["string", "null"] if name in texts else [*_SCALAR, "null"],
                "description": f"Read as {model.families[name]}.",
            } | ({"examples": examples[name]} if examples.get(name) else {})
    if model.about.half_life is not None:
        cells.setdefault(
            model.about.time_column, {"type": _SCALAR, "description": "The time, which a lesson needs."}
        )
    return {"type": "object", "properties": cells, "description": "A key that is absent is a missing cell."}


def describe_routes(model: Model, learning: bool, token: bool) -> dict[str, Any]:
    """Return the OpenAPI document of a server, which may take lessons and may need a token."""
    label = {"type": _SCALAR, "examples": model.labels}
    labels = {"type": "array", "items": label} if model.multilabel else label
    reason = _object(
        {"column": {"type": "string"}, "value": {"type": "string"}, "log_odds": {"type": "number"}}
        | ({"label": label} if model.multilabel else {})
    )
    prediction = _object(
        {
            "prediction": labels if model.multilabel else {"type": [*_SCALAR, "null"]},
            "probabilities": {"type": "object", "additionalProperties": {"type": "number"}},
        },
        reasons={"type": "array", "items": reason},
    )
    rows, total = _list(_named("Row")), _object({"rows": {"type": "number"}}, notes=_NOTES)
    taught = {"rows": rows, "labels": _list(_named("Label"))}
    ids = _list({"type": ["string", "number"], "minLength": 1, "maxLength": ID_LETTERS})
    counts = {name: {"type": "integer", "minimum": a, "maximum": b} for name, (a, b) in COUNT_RANGES.items()}
    predictions = _object({"predictions": _list(prediction)}, notes=_NOTES)
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {}}}
    paths = {
        "/predict": _operation(
            "Classify rows.", predictions, _object({"rows": rows}, **counts, **{"for": label})
        ),
        "/model": _operation("What the model has learned.", {"type": "object"}),
        "/health": _operation("Whether the server is ready.", _object({"status": {"type": "string"}})),
        "/metrics": {"get": {"summary": "Counts and times of requests.", "responses": {"200": metrics}}},
    }
    paths["/health"]["get"]["security"] = []
    if learning:
        text, number = {"type": "string"}, {"type": "number"}
        chance = {"type": "object", "additionalProperties": number} if model.multilabel else number
        learned = _object(
            {"rows": number, "lessons": _list(_object({"id": text, "before": chance, "after": chance}))},
            notes=_NOTES,
        )
        lesson = _object({"id": text, "row": {}, "label": {}, "weight": number})
        page = _object({"lessons": {"type": "array", "items": lesson}, "next": {"type": ["string", "null"]}})
        paths["/learn"] = _operation(
            "Learn labelled rows.", learned, _object(taught, ids=ids, correct={"type": "boolean"})
        )
        by_id = _object({"ids": ids}, restore={"type": "boolean"})
        paths["/forget"] = _operation("Unlearn rows.", total, {"anyOf": [by_id, _object(taught, ids=ids)]})
        paths["/lessons"] = _operation(
            "List the lessons, newest first. `next` is the next page's path.", page
        )
        paths["/lessons"]["get"]["parameters"] = [
            {"name": name, "in": "query", "schema": {"type": "integer", "minimum": 1, **bounds}}
            for name, bounds in (("before", {}), ("limit", {"maximum": ROWS, "default": PAGE_LESSONS}))
        ]
    if takes_messages(model):
        _take_messages(paths, counts)
    words = {"type": "string"}
    error = _object({"error": words}, problem=words, row={"type": "integer"}, column=words)
    in_order = {"type": "array", "description": "The cells in the order of the columns."}
    forms = [_named("Cells"), in_order, *[{"type": "string"}] * (text_column(model) is not None)]
    schemas = {"Cells": _cells(model), "Row": {"anyOf": forms}, "Label": labels, "Error": error}
    return {
        "openapi": "3.1.0",
        "info": {"title": "tallybayes", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if token else [],
    }
