"""Render the templates that every report shares. Values are escaped, so users' text stays text."""

import base64
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from octgauge import __version__

TEMPLATES = Path(__file__).parent / "templates"
STATIC = Path(__file__).parent / "static"


def render_page(template: Path, **context: object) -> bytes:
    """Render a template, which may extend `base.html` and include the files beside it or in `STATIC`."""
    environment = _create_environment(template.parent)
    return environment.get_template(template.name).render(version=__version__, **context).encode()


@cache  # an environment keeps its compiled templates, which take longer than measuring a B-scan
def _create_environment(directory: Path) -> Environment:
    return Environment(
        loader=FileSystemLoader([directory, TEMPLATES, STATIC]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def build_import_map() -> dict[str, dict[str, str]]:
    """Map the specifier of each ES module in `STATIC`, such as `#lib/dom.js`, to a data URL of its source.

    Browsers refuse to import modules from `file:` URLs, but they do import these, so no bundler is needed.
    """
    imports = {}
    for path in sorted(STATIC.rglob("*.js")):
        name = path.relative_to(STATIC).as_posix()
        source = path.read_bytes() + f"//# sourceURL={name}".encode()
        imports[f"#{name}"] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    return {"imports": imports}
