"""Tables as people save them give the clean table's result, or a message with the cause."""

import bz2
import gzip
import lzma
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr._cli.files import dialect, text
from gpattr._cli.files.features import FeatureReader
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import ReadOptions
from gpattr._posterior import Feature
from tests.support.command import (
    FEATURES,
    assert_holds,
    complaint,
    explained,
    houses,
    refusal,
    succeeds,
)

TABLE = houses()
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def with_numbers(spell, separator=";"):
    spelt = {name: TABLE[name].map(spell) for name in ("floor area", "price")}
    return TABLE.assign(**spelt).to_csv(index=False, sep=separator)


VARIANTS = {
    "semicolons": TABLE.to_csv(index=False, sep=";"),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "aligned spaces": TABLE.rename(columns={"floor area": "floor_area"}).to_string(index=False),
    "wide spaces": TABLE.to_string(index=False, col_space=14),
    "excel's hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands commas": with_numbers("{:,.2f}".format, ","),
    "thousands points": with_numbers(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,"))),
    "thousands spaces": with_numbers(lambda x: f"{x:,.2f}".replace(",", "\u00a0")),
    "exponents": with_numbers("{:.8E}".format),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "capitals": HEADER.upper() + "\n" + BODY,
    "commented header": "# " + CLEAN,
    "commented, quoted header": "# " + TABLE.to_csv(index=False, quoting=2),
    "comments among the rows": CLEAN.replace("\n0007", "\n# moved, see below\n0007"),
    "title": "Houses sold, 2020\n\n" + CLEAN,
    "padded title": "Houses sold,,,,\nExported,2020-01-05,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n0007", "\n\n,,,,\n  \n0007") + ",,,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "an empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "an index": TABLE.to_csv(),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "a line break in padded quotes": CLEAN.replace("0007", ' "0,""0\n07" '),
    "a long cell": CLEAN.replace("0000", '"' + "x" * 200_000 + '"', 1),
    "a long cell of many lines": CLEAN.replace("0007", '"' + ("a, b" * 250 + "\n") * 300 + '"'),
    "a line break in quotes": CLEAN.replace("0007", '"00\n07"'),
}


def predictions_of_a_fit(csv):
    flags = ["--target", "price", "--drop", "id", "--model", "linear", "--holdout", 0]
    succeeds("fit", csv, *flags, "-o", new := csv.with_suffix(".gpattr"))
    return gpattr.load(new).predict(TABLE[FEATURES].to_numpy())


@pytest.fixture(scope="module")
def clean_predictions(tmp_path_factory):
    (csv := tmp_path_factory.mktemp("clean") / "houses.csv").write_text(CLEAN, encoding="utf-8")
    return predictions_of_a_fit(csv)


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_fits_and_explains_as_the_clean_table(
    content, clean_predictions, model, fitted, csv, monkeypatch
):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 500)
    csv.write_text(content, encoding="utf-8", newline="")
    assert_array_equal(predictions_of_a_fit(csv), clean_predictions)
    assert_holds(explained(model, csv), gpattr.explain(fitted, TABLE))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (TABLE[TABLE.columns[::-1]].to_csv(index=False), ""),
        (TABLE[FEATURES].to_csv(index=False, header=False), ""),
        (BODY, "--drop 1 5"),
        (BODY, "--names id,floor_area,age,kind,price"),
        (CLEAN.replace("flat", "FLAT"), ""),
        (CLEAN.replace(",", ":"), "--separator :"),
    ],
    ids=["reversed", "no header", "dropped", "named", "capital levels", "colons"],
)
def test_columns_match_by_name_or_else_in_order(content, flags, model, fitted, csv):
    csv.write_text(content, encoding="utf-8")
    assert_holds(explained(model, csv, *flags.split()), gpattr.explain(fitted, TABLE))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, model, fitted, csv):
    csv.write_text(CLEAN, encoding=encoding)
    assert "--encoding" in refusal("explain", model, csv, "-o", csv.with_stem("out"))
    assert_holds(explained(model, csv, "--encoding", encoding), gpattr.explain(fitted, TABLE))


def test_utf_16_without_a_byte_order_mark_is_not_read_as_utf_8(model, csv):
    csv.write_text(CLEAN.replace("café", "flat"), encoding="utf-16-le")
    assert "is not utf-8 text" in refusal("average", model, csv)


def with_cell(column, value, row=40):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_cell("age", "inf"), "column 'age' is infinite"),
        (with_cell("age", "about 7"), "column 'age' has 'about 7', which is not a number"),
        (with_cell("age", "7,5"), "column 'age' has '7,5'.*--decimal ,"),
        (with_cell("age", "1,234"), "column 'age' has '1,234'.*--decimal . or --decimal ,"),
        (TABLE.assign(age=TABLE.age.map("{} years".format)).to_csv(index=False), "'age' has"),
        (with_numbers(lambda x: f"{x:,.0f}".replace(",", ".")), "--decimal . or --decimal ,"),
        (CLEAN.replace("\n0040,", "\n0040,7,"), "line 42 has 6 value"),
        (CLEAN[:-20], "line 61 has"),
        (CLEAN.replace("\n0040", '\n"0040'), "line 42 opens a quote"),
        (CLEAN.replace("\n0040", '\n"0040').replace("0043", '"0043"'), "line 42 opens a quote"),
        (CLEAN.replace("\n0059", '\n"0059').rstrip(), "line 61 opens a quote"),
        (CLEAN.replace("\n0", "\n#").replace("#040,", "#040,J,"), "line 42 has 6 value"),
        (CLEAN + "Total,1,2,,4\n", "line 62 is a row of totals"),
        (CLEAN.replace("kind", "age", 1), "more than one column named 'age'"),
        ('"' + CLEAN, "starts with an unclosed quote"),
        ("", "is empty"),
    ],
    ids=lambda value: value if len(value) < 100 else "",
)
def test_a_fault_is_named_by_both_commands(content, cause, model, csv):
    csv.write_text(content, encoding="utf-8")
    out = csv.with_stem("out")
    assert re.search(cause, refusal("explain", model, csv, "-o", out))
    assert re.search(cause, refusal("fit", csv, "--target", "price", "--drop", "id", "-o", out))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_cell("kind", "barn"), "row 41 (line 42), column 'kind' has 'barn', which the model"),
        (TABLE.drop(columns="age").to_csv(index=False), "lacks the model's column 'age'"),
        (BODY, "the file has 5 and the model 3"),
    ],
    ids=["level", "column", "count"],
)
def test_what_does_not_suit_the_model_is_named(content, cause, model, csv):
    csv.write_text(content, encoding="utf-8")
    assert cause in refusal("explain", model, csv, "-o", csv.with_stem("out"))


@pytest.mark.parametrize(("mark", "flags"), [("?", []), (-999, ["--missing", "-999"])])
def test_skipped_rows_leave_the_others_in_place(mark, flags, model, fitted, csv):
    csv.write_text(with_cell("age", mark), encoding="utf-8")
    found = explained(model, csv, "--skip-missing", "--keep", "id", "--row-numbers", *flags)
    rest = TABLE.drop(index=40)
    assert list(found["id"]) == list(rest["id"]) and list(found["row"]) == list(rest.index + 1)
    assert_holds(found, gpattr.explain(fitted, rest))


@pytest.mark.parametrize("names", [FEATURES, [0, 1, 2]], ids=["words", "numbers"])
@pytest.mark.parametrize("row", [0, 9])
def test_a_cell_that_equals_the_targets_name_is_no_header(row, names, csv):
    table = TABLE.drop(columns="id").set_axis([*names, "price"], axis=1)
    table.loc[row, names[2]] = "price"
    table.to_csv(csv)
    flags = ["--target", "price", "--model", "linear", "-o", csv.with_suffix(".gpattr")]
    assert "on 60 rows" in succeeds("fit", csv, *flags).out
    assert list(gpattr.load(flags[-1]).feature_names_in_) == list(map(str, names))


def test_a_model_whose_first_name_has_quotes_finds_its_column(fitted, model, csv):
    points = TABLE[FEATURES]
    gpattr.save(
        fitted.fit(points.rename(columns={"floor area": '"floor area"'}), TABLE.price), model
    )
    csv.write_text("# " + points.to_csv(index=False, quoting=2), encoding="utf-8")
    assert_holds(explained(model, csv), gpattr.explain(fitted, points.to_numpy()))


def test_a_cell_past_the_limit_is_refused(model, csv, monkeypatch):
    monkeypatch.setattr(dialect, "MAX_CELL_CHARACTERS", 1000)
    csv.write_text(with_cell("id", "x," * 501), encoding="utf-8")
    line = refusal("explain", model, csv, "-o", csv.with_stem("out"))
    assert re.search("line 42 .* over 1,000 characters", line)
    monkeypatch.undo()
    assert len(explained(model, csv)) == 60


@pytest.mark.parametrize("suffix", [".gz", ".GZ", ".gzip", ".bz2", ".xz", ".zst", ".lz4"])
def test_compressed_text_is_read_whole_or_refused_by_name(suffix, model, fitted, tmp_path):
    compress = {".gz": gzip.compress, ".gzip": gzip.compress, ".bz2": bz2.compress}
    compress |= {".xz": lzma.compress, ".zst": pa.Codec("zstd").compress}
    packed = bytes(compress.get(suffix.lower(), pa.Codec("lz4").compress)(CLEAN.encode()))
    (path := tmp_path / f"in.csv{suffix}").write_bytes(packed)
    assert_holds(explained(model, path), gpattr.explain(fitted, TABLE))
    path.write_bytes(packed[:-40])
    assert f"{path} is damaged, cut short" in refusal(
        "explain", model, path, "-o", tmp_path / "o.csv"
    )


@pytest.mark.parametrize("name", ["in.zip", "in.tar.gz", "in.npy.xz"])
def test_an_archive_is_to_be_unpacked(name, model, csv, tmp_path):
    assert "Unpack it" in refusal("explain", model, csv.rename(tmp_path / name), "-o", csv)


@pytest.mark.parametrize(("column", "mark"), [("age", "?"), ("age", ""), ("kind", "NA")])
def test_a_gap_is_kept_and_named_by_both_commands(column, mark, model, csv):
    csv.write_text(with_cell(column, mark), encoding="utf-8")
    fit = ["fit", csv, "--target", "price", "--drop", "id", "--model", "linear", "-o", model]
    for arguments in fit, ["explain", model, csv, "-o", csv.with_stem("out")]:
        assert f"row 41 (line 42), column '{column}' has a missing" in succeeds(*arguments).err


def test_a_null_in_parquet_is_named(model, tmp_path):
    TABLE.assign(age=TABLE.age.where(TABLE.index != 3)).to_parquet(path := tmp_path / "in.parquet")
    assert "row 4, column 'age'" in complaint("explain", model, path, "-o", tmp_path / "out.csv")


@pytest.mark.parametrize("name", ["in.parquet", "in.npy", "in.xlsx", "in.csv.gz", "in.csv.xz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(name, model, csv, tmp_path):
    assert name in refusal("explain", model, csv.rename(tmp_path / name), "-o", csv)


def numbers_in(path, columns=None, **options):
    file = open_file(path, ReadOptions(**options))
    columns = columns or [j for j, name in enumerate(file.names) if name]
    reader = FeatureReader(file, [Feature(file.names[j]) for j in columns], columns)
    return np.concatenate([rows.matrix() for rows in reader])


@given(
    values=st.lists(
        st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1, max_size=9
    ),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_number_is_read_to_the_last_bit(values, marks, line_end, tmp_path):
    separator, decimal = marks
    rows = [[f"{value:.17e}".replace(".", decimal) for value in row] for row in values]
    lines = [separator.join(row) + line_end for row in [["a", "b", "c"], *rows]]
    (tmp_path / "in.txt").write_text("".join(lines), newline="")
    assert_array_equal(numbers_in(tmp_path / "in.txt"), values)


@pytest.mark.parametrize(
    ("name", "target", "shape", "options"),
    [
        ("real_estate_valuation.csv", 8, (414, 8), {}),
        ("Folds5x2_pp.csv", "pe", (9568, 5), {}),
        ("CASP.csv", "RMSD", (45730, 10), {}),
        ("winequality-red.csv", "quality", (1599, 12), {"sep": ";"}),
        ("messy_concrete_bom_decimal_comma.csv", 9, (1030, 9), {"sep": ";", "decimal": ","}),
        ("messy_enb_empty_rows_cols.txt", "Y2", (768, 10), {"sep": "\t"}),
        ("wpbc.data", 3, (194, 35), {"header": None, "na_values": "?"}),
    ],
)
def test_public_files_give_the_result_of_a_clean_copy(
    name, target, shape, options, data_folder, tmp_path
):
    clean = pd.read_csv(data_folder / name, **options).dropna(axis=1, how="all").dropna()
    assert clean.shape == shape
    clean.columns = [c.strip('# "') if isinstance(c, str) else f"c{c}" for c in clean.columns]
    clean.to_parquet(tmp_path / "clean.parquet", index=False)
    results = []
    for path in (data_folder / name, tmp_path / "clean.parquet"):
        flags = ["--target", target, "--model", "linear", "--skip-missing", "--holdout", 0]
        succeeds("fit", path, *flags, "-o", tmp_path / "model")
        results.append(explained(tmp_path / "model", path, "--skip-missing", "--baseline=mean"))
    # pandas may round a number's last bit differently.
    assert_allclose(*results, rtol=0, atol=1e-8)
    assert len(results[0]) == len(clean)
