"""Imports point one way, and optional libraries load only when they are used."""

import ast
import graphlib
from pathlib import Path

import pytest

import gpattr
from tests.interface import python

PACKAGE = Path(gpattr.__file__).parent
OPTIONAL = "pandas polars pyarrow matplotlib sklearn shap dask distributed torch gpytorch botorch"


def imports_of(path):
    """The package's parts that a file imports as it loads."""
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("gpattr."))


@pytest.fixture(scope="module")
def graph():
    edges = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        edges.setdefault(part, set()).update(set(imports_of(path)) - {part})
    return edges


def reached(graph, part):
    direct = graph.get(part, set())
    return direct.union(*(reached(graph, other) for other in direct))


def test_no_parts_import_each_other(graph):
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("kernels") < order.index("_posterior") < order.index("_explainer")


@pytest.mark.parametrize(
    ("part", "forbidden"),
    [
        ("kernels", "_posterior _table _result"),
        ("_posterior", "_table _result"),
        ("_models", "_adapters _result"),
        ("_adapters", "_models _result"),
        ("_result", "_models _adapters"),
    ],
)
def test_the_lower_layers_know_nothing_of_those_above(graph, part, forbidden):
    above = {"_backends", "_core", "_explainer", "_cli", "dask", "plot", *forbidden.split()}
    assert not reached(graph, part) & above


def test_backends_and_plots_never_ask_where_a_model_came_from(graph):
    for part in ("_backends", "plot"):
        assert not reached(graph, part) & {"_models", "_adapters", "_explainer"}
    assert not reached(graph, "_explainer") & {"_cli", "dask", "plot"}
    assert "_cli" not in reached(graph, "dask")


def test_fitting_explaining_and_printing_import_no_optional_library():
    script = """
import sys
repr(gpattr.explain(model, X, {"x0": 0}, progress=True))
print(*sys.modules)
"""
    assert not set(python(script).split()) & set(OPTIONAL.split())


def test_a_missing_library_gets_its_install_command():
    hide = f"import sys\nsys.modules.update(dict.fromkeys({OPTIONAL.split()}))\n"
    script = """
result = gpattr.explain(model, X)
for use in (result.to_frame, result.to_shap, lambda: gpattr.plot.bar(result[0])):
    try:
        use()
    except ImportError as error:
        print(str(error).rpartition("run: ")[2])
"""
    commands = [f'pip install ".[{extra}]"' for extra in ("pandas", "shap", "plot")]
    assert python(hide + script).splitlines() == commands


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(gpattr, name).__doc__ for name in gpattr.__all__)
    assert not hasattr(gpattr, "explainer")
