import ast
import io
import tokenize
from pathlib import Path

import octgauge
from octgauge.inference.build_info import strip_documentation

SOURCE = '''"""Module."""
def scale(x):  # comment
    """Docstring with a # and a "quote"."""
    text = """data # not a comment"""
    return x * 2, text, "#", '"'
'''


def test_documentation_is_ignored_and_code_is_not():
    stripped = strip_documentation(SOURCE)
    for old, new in (("Module.", "Other.\n\nLonger."), ("# comment", ""), ("Docstring", "Text")):
        assert strip_documentation(SOURCE.replace(old, new)) == stripped
    for old, new in (("x * 2", "x * 3"), ("not a comment", "changed"), ('"#"', '"##"')):
        assert strip_documentation(SOURCE.replace(old, new)) != stripped


def test_stripping_agrees_with_the_tokenizer_on_the_package():
    for path in sorted(Path(octgauge.__file__).parent.rglob("*.py")):
        source = path.read_text("utf-8")
        statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
        docstrings = {
            (n.lineno, n.col_offset) for n in statements if isinstance(getattr(n.value, "value", None), str)
        }
        tokens = tokenize.generate_tokens(io.StringIO(source).readline)
        code = [t.string for t in tokens if t.type != tokenize.COMMENT and t.start not in docstrings]
        assert "".join(strip_documentation(source).split()) == "".join("".join(code).split()), path
