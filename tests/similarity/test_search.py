"""A simulated class with copies planted in it, each to be found by another kind of evidence."""

import csv
import random
import re
import shutil

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import chromium, visit
from small_class import opened, small_class, words
from support import answer, autotest, code, filled_in, gradekit, make_course, markdown, save, submit
from support import written as written_answer

from gradekit.errors import GradekitError
from gradekit.similarity import ranking
from gradekit.similarity.answers import the_class
from gradekit.similarity.page import similarity_page, write_similarity
from gradekit.similarity.search import find_similar
from gradekit.similarity.traces import Answer, Trace, traces_of
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.groups import set_groups

PROMPT = (
    "Explain in your own words why the fitted line does not pass through the origin, what that "
    "means for the pendulum that you measured, and how you would test your idea in the laboratory."
)
SIGMOID = "def sigmoid(z):\n    return 1 / (1 + np.exp(-z))"
NAMES = ("first", "second", "third")


def program(name, seed, variables="abc"):
    """A function that no other seed gives."""
    rng, (a, b, c) = random.Random(f"{name} {seed}"), variables

    def term():
        function = rng.choice(["abs", "round", "float", "int", "sqrt", "exp"])
        return f"{function}({rng.choice([a, b])} {rng.choice('+-*/%')} {rng.randint(2, 99)})"

    return (
        f"def {name}({a}):\n    {b} = {rng.randint(0, 99)}\n    for {c} in range({term()}):\n"
        f"        if {term()} > {term()}:\n            {b} += {term()} - {c}\n    return {b}"
    )


def essay(seed):
    rng = random.Random(seed)
    return " ".join(rng.choices(re.findall(r"\w+", PROMPT), k=60))


def work(seed, **answers):
    own = {name: program(name, seed) for name in NAMES}
    return {"sigmoid": SIGMOID, **own, "why": essay(seed), **answers}


def solved(text):
    return f"### BEGIN SOLUTION\n{text}\n### END SOLUTION"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    cells = []
    for name, text in list(work("model").items())[:-1]:
        cells += [markdown(f"## The {name}"), answer(name, solved(text))]
        cells.append(autotest(f"test-{name}", f"assert {name}"))
    cells += [markdown(f"## Why\n\n{PROMPT}"), written_answer("why", essay("model"))]
    root = make_course(tmp_path_factory.mktemp("similar") / "course", cells)
    renamed = {name: program(name, 1, ("xs", "total", "i")) + "  # mine" for name in NAMES}
    remark = "\n# my flatmate says <b>never</b> trust a float that comes from a pendulum on Tuesday"
    everyone = {f"s{n:02}": work(n) for n in range(30)} | {
        "renamed": work("r", **renamed),
        "again": work("a", **renamed),
        "partly": work("p", first=program("first", 2), third=program("third", 2)),
        "=essay": work("e", why=f"I think <script> that {essay(3)} indeed."),
        "leaked": work("model"),
        "quotes-a": work("qa", why=PROMPT),
        "quotes-b": work("qb", why=PROMPT),
        "remark-a": work("ra", first=program("first", "ra") + remark),
        "remark-b": work("rb", first=program("first", "rb") + remark),
        "blank-a": {},
        "blank-b": {},
    }
    added = {"s04": "9f3c51ab", "s05": "9f3c51ab", "s06": "added-cell-1", "s07": "added-cell-1"}
    for student, answers in everyone.items():
        notebook = filled_in(root, answers)
        notebook["cells"] += [{**code(""), "id": added[student]}] if student in added else []
        submit(root, student, notebook)
    submit(root, "broken", "{")
    save(root.parent / "2025/submitted/old/ps1/ps1.ipynb", filled_in(root, work(8)))
    save(root.parent / "downloads/smith_123_ps1.ipynb", filled_in(root, work(9)))
    return root


@pytest.fixture(scope="module")
def found(root):
    return find_similar(*opened(root), top=9)


def ids(found):
    return {frozenset((pair.a.id, pair.b.id)): pair for pair in found.pairs}


def test_each_kind_of_copy_ranks_above_all_honest_work(found):
    expected = {
        "renamed s01": Trace.STRUCTURE,
        "again s01": Trace.STRUCTURE,
        "again renamed": Trace.STRUCTURE,
        "partly s02": Trace.STRUCTURE,
        "=essay s03": Trace.WORDS,
        "leaked (solution)": Trace.WORDS,
        "s04 s05": Trace.CELL_IDS,
        "remark-a remark-b": Trace.COMMENTS,
    }
    pairs = ids(found)
    assert set(list(pairs)[:8]) == {frozenset(names.split()) for names in expected}
    for names, trace in expected.items():
        assert any(trace in why for why in pairs[frozenset(names.split())].reasons.values()), names
    assert all(pair.score < found.least_score for pair in found.pairs[8:])
    partly = pairs[frozenset(("partly", "s02"))]
    assert [question for _, question in partly.reasons] == ["first", "third"]
    assert len({pair.cluster for names, pair in pairs.items() if "again" in names}) == 1
    assert list(found.skipped) == ["broken"]


def ranked(everyone):
    """The scores of the pairs that would be listed. Each person is a list of answers."""

    def pieces(text):
        found = traces_of(Answer((text,)), set(NAMES))
        return {trace: np.fromiter({p for p, _ in own}, np.int64) for trace, own in found.items()}

    questions = [ranking.weigh([*map(pieces, column)]) for column in zip(*everyone, strict=True)]
    scores, least = ranking.rank(questions, np.ones((len(everyone), len(questions)), bool))
    return {pair: score for pair, score in scores.todok().items() if score >= least}


def test_less_disguise_never_lowers_a_score_and_broken_code_is_compared_too():
    honest = [[program(name, seed) for name in NAMES] for seed in range(20)]
    renamed = [program(name, 0, "xyz") for name in NAMES]
    reworked = [text.replace("return y", "return float(y)") for text in renamed]
    broken = [text + " (" for text in renamed]
    found = [ranked([*honest, copy]) for copy in (honest[0], renamed, reworked, broken)]
    assert all(list(pairs) == [(0, 20)] for pairs in found) and not ranked(honest)
    assert found[0][0, 20] > found[1][0, 20] > found[2][0, 20] > found[3][0, 20]


def person(structure, details):
    pieces = {Trace.STRUCTURE: structure, Trace.TYPED: [*structure, *details]}
    return {trace: np.array(pieces.get(trace, []), np.int64) for trace in Trace}


def test_a_weak_match_counts_for_more_if_it_is_like_the_clear_copies():
    def scores(copies_keep_details):
        def own(n, question):
            # 0 and 1 have one answer as typed, 2 and 3 one structure, and 4 to 19 are eight copies.
            source = n - n % 2 if 4 <= n < 20 or (n < 4 and question == 0) else n
            typist = source if n < 2 or (n >= 4 and copies_keep_details) else n
            return person(range(20 * source, 20 * source + 20), [-1 - typist])

        questions = [ranking.weigh([own(n, question) for n in range(60)]) for question in range(4)]
        return ranking.rank(questions, np.ones((60, 4), bool))[0].todok()

    plain, disguised = scores(True), scores(False)
    assert disguised[2, 3] > plain[2, 3] + 0.3
    assert plain[0, 1] > plain[2, 3] and disguised[0, 1] >= disguised[2, 3]


def test_near_answers_do_not_hide_that_only_two_have_the_same_structure():
    common = range(100, 140)
    near = [person([*common, max(n, 1)], []) for n in range(10)]
    unrelated = [person([1000 + n], []) for n in range(90)]
    odds = ranking.weigh(near + unrelated).odds()[Trace.STRUCTURE]
    assert odds[0, 1] > 10 * odds[2, 3] > 0


def test_a_rare_structure_counts_though_its_details_are_like_everyone_elses():
    # The first two have one structure, and each is typed in the way of half the class.
    habits = [range(1000, 1200), range(2000, 2200)]
    starts = [0, *range(0, 390, 10)]
    everyone = [person(range(at, at + 10), habits[n % 2]) for n, at in enumerate(starts)]
    odds = ranking.weigh(everyone).odds()[Trace.STRUCTURE]
    assert odds[0, 1] == odds.max() > len(everyone) / 2


def test_one_long_answer_is_enough_unless_much_of_the_class_has_it():
    long = "\n".join(program("first", f"part {n}") for n in range(8))
    for sharers, listed in ((2, [(0, 1)]), (12, [])):
        everyone = [[long if n < sharers else program("first", n), SIGMOID] for n in range(20)]
        assert list(ranked(everyone)) == listed


def test_the_command_writes_the_table_and_compares_with_earlier_years(root):
    against = ("--against", "../2025", "--against", "../downloads")
    said = gradekit("similar", "ps1", *against, "-o", "pairs.csv", cwd=root).output
    assert "41 submissions" in said and "2 from earlier years" in said and "broken" in said
    rows = list(csv.DictReader((root / "pairs.csv").read_text().splitlines()))
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True) and 9 <= len(rows) <= 10
    listed = {(row["student_a"], row["student_b"]) for row in rows}
    assert {("s08", "2025/old"), ("s09", "downloads/smith_123_ps1"), ("'=essay", "s03")} <= listed
    assert (root / "exports/ps1-similar.html").exists() and not (root / "feedback").exists()


def test_members_of_a_group_are_not_matched(root, tmp_path):
    course, assignment = opened(shutil.copytree(root, tmp_path / "course"))
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        set_groups(course, db, "ps1", {"Team": ["s01", "renamed", "again"]})
    matched = set().union(*ids(find_similar(course, assignment)))
    assert "partly" in matched and not matched & {"s01", "renamed", "again"}


def test_equal_wrong_results_are_evidence_but_not_again_in_a_question_that_uses_them(
    tmp_path_factory,
):
    everyone = the_class(*opened(small_class(tmp_path_factory)), {})
    wrong = {
        person.id: [answer.wrong_values for answer in person.answers.values()][:2]
        for person in everyone
    }
    assert wrong["ben"] == wrong["cai"] and wrong["ben"][0] and not wrong["ben"][1]
    assert wrong["ada"] == [(), ()]


def test_the_page(found):
    html = similarity_page(found)
    assert "cheat" not in html.lower() and "<script" not in html and "<b>never" not in html
    assert "Clusters of three or more" in html and "again; renamed; s01" in words(html).replace(
        " ;", ";"
    )
    with chromium() as browser, visit(browser, "about:blank", bypass_csp=True) as page:
        page.set_content(html)
        card = page.locator("section", has=page.locator("h2", has_text="partly and s02"))
        left, right = (side.bounding_box() for side in card.locator(".listing").all()[:2])
        assert left["y"] == right["y"] and left["x"] < right["x"]
        assert card.locator(".rare", has_text="range").first.inner_text().startswith("0")
        assert "[0 others]" in page.locator(".written mark").first.inner_text()
        report = Axe().run(page)
        assert report.violations_count == 0, report.generate_report()


def test_the_page_does_not_mark_what_the_release_gave(tmp_path):
    head, body = program("first", 1).split("\n", 1)
    given = f'{head}\n    """The docstring of the release."""\n'
    cells = [answer("first", given + solved("    return a")), autotest("test", "assert first")]
    root = make_course(tmp_path, cells)
    for student in ("ada", "zoe"):
        submit(root, student, filled_in(root, {"first": given + body}))
    html = similarity_page(find_similar(*opened(root), top=1))
    marks = re.findall(r'<div class="(\w*)"><span class="others">\d*<', html)
    assert marks[:3] == ["", "", "rare"]


def test_refusals_lose_nothing(root, found, tmp_path):
    marks = save(tmp_path / "marks.csv", "student_id,total\n")
    with pytest.raises(GradekitError, match="would be lost"):
        write_similarity(found, marks)
    with pytest.raises(GradekitError, match=r"name a \.csv"):
        write_similarity(found, root / "gradebook.db")
    for folder, cause in ((marks, "not a folder"), (root / "submitted", "holds no notebook")):
        with pytest.raises(GradekitError, match=cause):
            find_similar(*opened(root), against=[folder])


def test_a_class_of_one_or_of_none(tmp_path):
    root = make_course(tmp_path, [answer("q", solved("x = 1")), autotest("t", "assert x")])
    with pytest.raises(GradekitError, match="no readable submission"):
        find_similar(*opened(root))
    submit(root, "ada", filled_in(root, {"q": "x = 1"}))
    assert "No two submissions" in similarity_page(find_similar(*opened(root)))
