"""Optional libraries load only when they are used."""

from tests.support.interface import python

OPTIONAL = "pandas polars pyarrow matplotlib sklearn shap dask distributed torch gpytorch botorch"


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
