"""The page on which a person tries the model. It is one document, and fetches nothing from elsewhere."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from tallybayes._dataset.rows import Rows
from tallybayes._display.rendering import render
from tallybayes._display.results import evidence_html
from tallybayes._model.model import Model
from tallybayes._tasks.explanation import explain_rows
from tallybayes._tasks.records import as_written


@cache
def document() -> tuple[str, str]:
    """Return the page, and the policy under which a browser runs no script but the page's own."""
    html, style, script = (
        (files(__package__) / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    html = html.replace("<style>", f"<style>{render('parts.css')}{style}").replace(
        "<script>", f"<script>{script}"
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
    return html, policy


def evidence(model: Model, record: Any) -> str:
    """Return one record's evidence as the report draws it, with every value escaped."""
    return evidence_html(explain_rows(model, Rows.of(model.schema.bind(as_written(model, [record]))))[0])
