"""Fill in the templates, in which every value is escaped. Only this module needs the [plot] extra."""

from functools import cache
from typing import Any

from tallybayes import _formats as formats
from tallybayes._display import charts, shading
from tallybayes._display.summary import telling_name, telling_strength
from tallybayes._errors import InputError, require

_FILTERS = (
    "short",
    "distinctive",
    "number",
    "counted",
    "percent",
    "rate",
    "times",
    "factor",
    "describe_settings",
)


def _visible(value: Any) -> Any:
    return value if hasattr(value, "__html__") else formats.inert(value)


@cache
def templates() -> Any:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update({name: getattr(formats, name) for name in _FILTERS})
    environment.globals.update(charts=charts, shading=shading, named=telling_name, strength=telling_strength)
    return environment


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)


def notebook_cell(template: str, **values: Any) -> str | None:
    """Return a notebook's output, or None without the extra, so that it shows the plain text."""
    try:
        return render("cell.html", content=template, **values)
    except InputError:
        return None
