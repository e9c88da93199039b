import ast
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import octgauge
from octgauge.cli.app import app


def test_type_checkers_see_the_names_that_programs_get():
    stub = ast.parse(Path(octgauge.__file__).with_suffix(".pyi").read_text())
    declared = {
        alias.asname: getattr(import_module(f"octgauge.{node.module}"), alias.name)
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert declared == {name: getattr(octgauge, name) for name in octgauge.__all__}


def test_every_command_is_a_function():
    assert all(inspect.isfunction(getattr(octgauge, name.replace("-", "_"))) for name in app.commands)


def test_check_has_the_options_of_its_command_with_their_defaults():
    command = app.commands["check"].make_context("check", ["scans", "-o", "results"]).params
    function = inspect.signature(octgauge.check).parameters
    options = command.keys() - {"inputs", "output"}
    assert options == function.keys() - {"inputs", "output", "progress"}
    assert [name for name in options if (command[name] or None) != (function[name].default or None)] == []


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="segment"):
        _ = octgauge.segment
