"""Pages and other markup in which users' text stays text."""

import re
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render_page(package: str, template: str, /, **context: object) -> str:
    """`template` is in the `templates` folder of `package`, and extends page.html."""
    return printable(_environment(package).get_template(template).render(context))


@cache
def _environment(package: str) -> Environment:
    """It keeps the templates that it has compiled, which takes longer than filling them."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("pyimpl.reports")])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def printable(markup: str) -> str:
    """Without the control characters that XML cannot hold, even escaped. A label may have them."""
    return _NOT_IN_XML.sub("\ufffd", markup)
