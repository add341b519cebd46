"""The templates, in which every value is escaped. Only this module needs the [plot] extra."""

from functools import cache
from typing import Any

from tallybayes._display import formats
from tallybayes._errors import require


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
    for name in ("short", "distinctive", "number", "counted", "percent", "factor"):
        environment.filters[name] = getattr(formats, name)
    return environment


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)
