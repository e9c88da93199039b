"""Identify a build of octgauge by its content: installs from a repository can share a version."""

import hashlib
import re
from functools import cache
from pathlib import Path

from octgauge.inference.session import WEIGHTS_DIRECTORY, compute_model_hash

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# `ast` or `tokenize` would add several tenths of a second to every run. Other strings are matched so that a
# `#` or a quote inside one is not taken for the start of a comment or a docstring.
_COMMENT = r"#[^\n]*+"
_TRIPLE_QUOTED = r'"""(?:[^"\\]++|\\.|"(?!""))*+"""'
_OTHER_STRING = r"""'''.*?'''|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_DOCSTRING = rf" *+(?:{_COMMENT})?\n\s*+r?{_TRIPLE_QUOTED}"  # after a colon
_CODE = rf"""(?:[^"'#:]++|:(?!{_DOCSTRING})|{_TRIPLE_QUOTED}|{_OTHER_STRING})*+:?"""
_CODE_THEN_DOCUMENTATION = re.compile(rf"({_CODE})(?:{_DOCSTRING}|{_COMMENT})?", re.DOTALL)


def strip_documentation(source: str) -> str:
    """Return Python source without its docstrings, comments, blank lines and trailing spaces."""
    # The colon makes the module's docstring look like any other: the first statement of a block.
    code = "".join(_CODE_THEN_DOCUMENTATION.findall(":\n" + source))[1:]
    return "\n".join(filter(None, map(str.rstrip, code.splitlines())))


@cache
def compute_build_digest(excluded_packages: frozenset[str] = frozenset()) -> str:
    """Hash the shipped models and the code, without its documentation and `excluded_packages`."""
    digest = hashlib.sha256(str(compute_shipped_model_hashes()).encode())
    for entry in sorted(_PACKAGE_DIRECTORY.iterdir()):
        if entry.name not in excluded_packages:
            for file in [entry] if entry.suffix == ".py" else sorted(entry.rglob("*.py")):
                digest.update(strip_documentation(file.read_text("utf-8")).encode())
    return digest.hexdigest()


@cache
def compute_shipped_model_hashes() -> dict[str, str]:
    """Return the SHA-256 of each shipped model, by name."""
    return {file.stem: compute_model_hash(file) for file in sorted(WEIGHTS_DIRECTORY.glob("*.onnx"))}
