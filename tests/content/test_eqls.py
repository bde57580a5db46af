"""The synthetic EQLS stand-in, and the importer that swaps it for the real survey."""

import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

ROOT = Path(__file__).parents[2]
NAME = "05-imputation"
STAND_IN, EXTRACT = "eqls_synthetic.csv", "eqls_uk_2011.csv"
GENERATOR = runpy.run_path(str(ROOT / "data/make_eqls_synthetic.py"))
IMPORTER = runpy.run_path(str(ROOT / "data/import_eqls.py"))

# Gaps, mean and standard deviation in the real survey.
PUBLISHED = {
    "Y11_Q42": (1, 2.30, 1.03),
    "Y11_Deprindex": (141, 1.12, 1.68),
    "Y11_Accommproblems": (10, 0.48, 0.87),
    "Y11_Incomequartiles_percapita": (557, 2.50, 1.12),
    "DV_Q7": (2202, 40.8, 16.4),
    "Y11_ISCEDsimple": (9, 4.00, 1.49),
    "Y11_SocExIndex": (92, 2.32, 0.81),
    "Y11_MWIndex": (11, 58.5, 22.2),
    "Y11_Agecategory": (0, 3.57, 1.22),
    "Y11_HH2a": (0, 1.57, 0.495),
    "Y11_HHsize": (0, 2.22, 1.06),
    "Y11_Q32": (4, 1.72, 1.31),
    "Y11_Q31": (7, 1.93, 1.17),
}


@pytest.fixture(scope="module")
def stand_in():
    return pd.read_csv(ROOT / "data" / STAND_IN)


@pytest.fixture(scope="module")
def uk():
    """Other people than the stand-in's, with other gaps."""
    people = GENERATOR["simulate"](seed=1).head(400)
    people.loc[::3, "Y11_EmploymentStatus"] = np.nan
    people.loc[:250, "Y11_Incomequartiles_percapita"] = np.nan
    return people


@pytest.fixture(scope="module")
def survey(uk):
    """The download's layout: both waves, several countries and 199 numeric columns."""
    parts = [(2, 27, uk.tail(30)), (3, 26, uk.tail(40)), (3, 27, uk), (3, 28, uk.head(20))]
    rows = [people.assign(Wave=wave, Y11_Country=country) for wave, country, people in parts]
    table = pd.concat(rows, ignore_index=True)
    others = pd.DataFrame(1.5, index=table.index, columns=[f"Y11_X{n}" for n in range(183)])
    return table.join(others).sort_index(axis=1)


@pytest.fixture
def course(tmp_path):
    """A course of plain copies, as `gradekit init` makes."""
    source = tmp_path / "source" / NAME
    shutil.copytree(ROOT / "source" / NAME, source, ignore=shutil.ignore_patterns("eqls_*"))
    shutil.copy(ROOT / "data" / STAND_IN, source)
    copies = ("data/import_eqls.py", f"data/{STAND_IN}", f"tests/answers/{NAME}.toml")
    for path in (*copies, "nbgrader_config.py"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / path)
    return tmp_path


def run(course, *command):
    return subprocess.run(command, cwd=course, capture_output=True, text=True, check=False)


def import_file(course, name):
    return run(course, sys.executable, "data/import_eqls.py", name)


def assert_imported(course, uk):
    source = course / "source" / NAME
    assert [path.name for path in source.glob("eqls_*")] == [EXTRACT]
    assert (course / "data" / STAND_IN).exists()
    for folder in (source, course / "data"):
        pd.testing.assert_frame_equal(pd.read_csv(folder / EXTRACT), uk, check_dtype=False)


def test_the_generator_reproduces_the_file():
    made = GENERATOR["csv_text"](GENERATOR["simulate"]())
    assert made.splitlines() == (ROOT / "data" / STAND_IN).read_text().splitlines()


@pytest.mark.parametrize("column", PUBLISHED)
def test_columns_match_the_published_figures(stand_in, column):
    gaps, mean, sd = PUBLISHED[column]
    assert stand_in[column].isna().sum() == gaps
    assert stand_in[column].agg(["mean", "std"]).tolist() == pytest.approx([mean, sd], abs=sd / 50)


def test_relations_match_the_published_figures(stand_in):
    income = "Y11_Incomequartiles_percapita"
    complete = stand_in.drop(columns=[income, "DV_Q7"]).dropna()
    good = complete["Y11_Q42"] <= 3
    assert (len(stand_in), len(complete)) == (2252, 2004)
    assert 1 - good.mean() == pytest.approx(0.11, abs=0.01)
    assert stand_in[income].corr(stand_in["Y11_Deprindex"]) == pytest.approx(-0.44, abs=0.02)
    shares = good.groupby(complete["Y11_EmploymentStatus"]).mean().loc[:6].tolist()
    assert shares == pytest.approx([0.97, 0.83, 0.41, 0.85, 0.87, 0.98], abs=0.04)

    columns = ["Agecategory", "Deprindex", "ISCEDsimple", "MWIndex", "Q32", "Accommproblems"]
    predictors = complete[[f"Y11_{name}" for name in columns]].to_numpy()
    for published, tolerance in [
        ([4.2763, -0.4296, -0.3952], 0.08),
        ([1.82, -0.50, -0.19, 0.13, 0.048, -0.14, -0.19], 0.25),
    ]:
        model = LogisticRegression(C=1e9, solver="newton-cholesky")
        model.fit(predictors[:, : len(published) - 1], good)
        assert [*model.intercept_, *model.coef_[0]] == pytest.approx(published, rel=tolerance)


@pytest.mark.parametrize("given_as", ["7724.zip", "UKDA-7724-csv", "both.csv", "2011.csv"])
def test_imports_each_form_of_the_download(course, survey, uk, given_as):
    table = Path("UKDA-7724-csv/csv/eqls_2007and2011.csv")
    (course / table).parent.mkdir(parents=True)
    survey.to_csv(course / table, index=False)
    shutil.copy(course / table, course / "both.csv")
    survey.query("Wave == 3").drop(columns="Wave").to_csv(course / "2011.csv", index=False)
    with zipfile.ZipFile(course / "7724.zip", "w") as zipped:
        zipped.writestr("__MACOSX/._eqls_2011.csv", b"\0\5")
        zipped.write(course / table, table)
    result = import_file(course, given_as)
    assert "Imported 400 UK respondents" in result.stdout, result.stderr
    assert "the published survey has 2,252" in result.stdout
    assert_imported(course, uk)


def test_a_linked_stand_in_becomes_a_linked_extract_also_on_a_second_import(course, survey, uk):
    source = course / "source" / NAME
    (source / STAND_IN).unlink()
    (source / STAND_IN).symlink_to(f"../../data/{STAND_IN}")
    for table in (survey.iloc[:-100], survey):
        table.to_csv(course / "in.csv", index=False)
        assert import_file(course, "in.csv").returncode == 0
    assert (source / EXTRACT).readlink() == Path("../../data", EXTRACT)
    assert_imported(course, uk)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    gap=st.sampled_from(["", " ", "NA", "#NULL!"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    title=st.sampled_from(["", "Qualité de vie, 2011\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
)
def test_the_way_of_saving_changes_nothing(
    uk, separator, decimal, gap, ending, case, title, encoding
):
    table = uk.head(20).assign(Wave=3, Y11_Country=27.0).rename(columns=case)
    text = table.to_csv(
        index=False, sep=separator, decimal=decimal, na_rep=gap, lineterminator=ending
    )
    people = IMPORTER["read_uk_people"]((title + text).encode(encoding))
    pd.testing.assert_frame_equal(pd.DataFrame(people, dtype=float), uk.head(20))


def csv(table):
    return table.to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: csv(t.drop(columns=["Y11_Q42", "DV_Q7"])), "missing: Y11_Q42, DV_Q7"),
        (lambda t: csv(t.drop(columns="Y11_Country")), "missing: Y11_Country"),
        (lambda t: csv(t.rename(columns={"Y11_X1": "Y11_Q42"})), "repeated: Y11_Q42"),
        (lambda t: csv(t.query("Y11_Country != 27")), "no UK rows"),
        (lambda t: csv(t.query("Wave == 2")), "no UK rows from 2011"),
        (lambda t: csv(pd.concat([t.iloc[:, :16]] * 6).drop(columns="Wave")), "Wave is missing"),
        (lambda t: csv(t.assign(Y11_Q42=98)), "line 72 has '98' for Y11_Q42"),
        (lambda t: csv(t.assign(Y11_HH2a="Male")), "line 72 has 'Male' for Y11_HH2a"),
        (lambda t: csv(t.assign(Y11_Q42=1)), "400 people in good health and 0 in bad"),
        (lambda t: csv(t.head(100))[:-50], "line 101 has 187 cells"),
        (lambda t: csv(t) + b'"', "not valid CSV"),
        (lambda t: b"<!DOCTYPE html><title>Log in</title>", "not an EQLS table"),
        (lambda t: bytes(range(256)), "not an EQLS table"),
        (lambda t: b"", "not an EQLS table"),
        (lambda t: b"PK\5\6" + bytes(18), "holds neither eqls_2011.csv nor"),
    ],
)
def test_an_unusable_file_gets_a_message_and_changes_nothing(course, survey, damage, message):
    (course / "download").write_bytes(damage(survey))
    result = import_file(course, "download")
    assert result.returncode == 1
    assert result.stderr.startswith("Cannot import download: ")
    assert message in result.stderr
    assert not list(course.rglob(EXTRACT))
    assert (course / "source" / NAME / STAND_IN).exists()


def test_a_broken_zip_and_a_wrong_path_are_named(course):
    (course / "cut.zip").write_bytes(b"PK\3\4")
    assert "cut.zip: the zip cannot be opened" in import_file(course, "cut.zip").stderr
    assert import_file(course, "nowhere.csv").stderr.startswith("nowhere.csv: No such file")


def test_the_assignment_builds_and_verifies_unedited_after_an_import(course, survey):
    survey.to_csv(course / "eqls_2007and2011.csv", index=False)
    assert import_file(course, "eqls_2007and2011.csv").returncode == 0
    # No test cell reads the survey, so the known answers to one task stand for the rest.
    answers = course / "tests" / "answers" / f"{NAME}.toml"
    entries = re.split(r"(?m)^(?=\[\[)", answers.read_text(encoding="utf-8"))
    kept = [entry for entry in entries if 'cell = "dichotomise"' in entry]
    assert kept
    answers.write_text("".join(kept), encoding="utf-8")
    gradekit = Path(sys.executable).with_name("gradekit")
    for command in (["build", NAME], ["verify", NAME, "--no-mutants"]):
        result = run(course, gradekit, *command)
        assert result.returncode == 0, result.stdout + result.stderr
    assert [path.name for path in (course / "release" / NAME).glob("eqls_*")] == [EXTRACT]
    solved = (course / "solutions" / NAME / f"{NAME}.ipynb").read_text(encoding="utf-8")
    assert "Section 2 uses the real EQLS survey (UK, 2011): 400 rows." in solved
    assert "Dropped: income quartile, working hours" in solved
