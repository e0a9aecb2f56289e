"""Which of the package's folders may import which."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest
from support.commands import REPOSITORY

import dh_rocm

PACKAGE = Path(dh_rocm.__file__).parent
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")
# Each imports only from the rows above it.
LAYERS = [
    ["_errors"],
    ["_system"],
    ["_gpu"],
    ["_formats"],
    ["_layout"],
    ["_inventory", "_control"],
    ["_runtime"],
    ["_rewrite"],
    ["_build", "_check"],
    ["_thin", "_migrate", "_survey"],
    ["_merge"],
    ["_split"],
    ["_debhelper"],
    ["_api"],
    ["_cli"],
]


def nodes(module):
    return ast.walk(ast.parse((PACKAGE / module).read_text()))


def imported(module):
    """Full names, also of imports inside functions."""
    package = ".".join(["dh_rocm", *module.parent.parts])
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def layer(module):
    return module.parts[0].removesuffix(".py")


def test_the_manual_shows_these_layers():
    sections = (REPOSITORY / "docs/architecture.md").read_text().split("\n## ")
    (layers,) = (section for section in sections if section.startswith("Layers\n"))
    cells = re.findall(r"^\| (`_.*?) \|", layers, re.MULTILINE)
    assert [re.findall(r"`(_\w+)", cell) for cell in cells] == LAYERS


def test_each_layer_imports_only_from_the_rows_above_it():
    row = {name: number for number, names in enumerate(LAYERS) for name in names}
    assert set(row) == set(map(layer, MODULES))
    for module in MODULES:
        used = {name.split(".")[1] for name in imported(module) if name.startswith("dh_rocm.")}
        for other in used - {layer(module), "__version__"}:
            assert row[other] < row[layer(module)], f"{module} imports {other}"


@pytest.mark.parametrize("module", [module for module in MODULES if layer(module) == "_layout"], ids=str)
def test_the_layout_rules_touch_no_file(module):
    assert [name for name in imported(module) if re.match(r"dh_rocm\._system|shutil|subprocess", name)] == []


def test_only_the_commands_print_or_exit():
    for module in MODULES:
        called = {ast.unparse(node.func) for node in nodes(module) if isinstance(node, ast.Call)}
        assert layer(module) == "_cli" or not called & {"print", "sys.exit"}, module
