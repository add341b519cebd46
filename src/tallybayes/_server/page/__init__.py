"""The page for trying and teaching a model: its one document, and the replies that only it asks for."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from tallybayes._display.results import render

# These are joined in this order, and share one scope.
_SCRIPTS = ("state", "requests", "actions", "teaching", "elements", "view", "picker", "lessons", "page")


@cache
def document() -> tuple[str, str]:
    """Return the page as one document, and the policy under which a browser runs no script but its own."""
    folder = files(__package__)
    names = "page.html", "page.css", *(f"{name}.js" for name in _SCRIPTS)
    html, style, *scripts = ((folder / name).read_text("utf-8") for name in names)
    script = "\n".join(['"use strict";', *scripts])
    html = html.replace("<style>", f"<style>{render('parts.css')}{style}")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
    return html.replace("<script>", f"<script>{script}"), policy
