"""The page on which a person tries the model. It is one document, and fetches nothing from elsewhere."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from tallybayes._display import labels, notebook
from tallybayes._model.explanation import explain
from tallybayes._model.model import Model
from tallybayes._multilabel.explanation import explain_labels
from tallybayes._tasks.records import as_written


@cache
def document() -> tuple[str, str]:
    """The page, and the policy under which a browser runs no script but the page's own."""
    html, style, script = (
        (files(__package__) / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    html = html.replace("<style>", f"<style>{notebook.stylesheet()}{style}").replace(
        "<script>", f"<script>{script}"
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
    return html, policy


def evidence(model: Model, record: Any) -> str:
    """As the report draws it, with every value escaped."""
    table = model.schema.bind(as_written(model, [record]))
    if model.multilabel:
        return labels.explanations_html(explain_labels(model, table)) or ""
    return notebook.explanation_html(explain(model, table)[0])
