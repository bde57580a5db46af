"""Work that is the same for every student, done once. It changes no mark and no page.

Each piece is done twice, with other seeds or as another student, and kept only if both agree.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import takewhile

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import names_in, needed_by
from gradekit.engine.host.runner import Runner
from gradekit.engine.job import MB, Ending, Engine, Step, StepResult
from gradekit.grading.judge.examination import record_scripts
from gradekit.grading.plan import NotebookPlan, Plan, Script
from gradekit.grading.repair.placed import as_written
from gradekit.grading.shown import visible_code
from gradekit.grading.workspace import Workspace, state_of
from gradekit.model.assignment import Files

WORTH_IT_FROM = 8  # submissions
_LONGEST_SCRIPTS = 20 * MB
_CLOCK = re.compile(r"perf_counter|monotonic|timeit|\b(time|time_ns|now|utcnow)\(\)")


def add_shortcuts(engine: Engine, plan: Plan) -> None:
    """Later notebooks depend on the files of earlier ones, so only the first has any."""
    notebook = plan.notebooks[0]
    if plan.draws_variants or notebook.notebook.kernel:
        return
    one = Workspace(engine, plan.limits, notebook, plan.files, plan.assignment.name, "one")
    other = replace(one, student="other")
    with ThreadPoolExecutor(2) as pool:
        scripts = pool.map(record_scripts, (one, other))
        outputs = pool.map(_given_outputs, (one, replace(other, seed=1)))
        agreed, (first, second) = _agreeing(*scripts), outputs
    notebook.scripts = dict(
        takewhile(lambda item: _replies_decide(notebook, item[0]), agreed.items())
    )
    notebook.given_outputs = {
        position: result
        for position, result in first.items()
        if result.ending is Ending.OK
        and result.outputs
        and result.outputs == second[position].outputs
    }


def add_pictures(engine: Engine, plan: Plan) -> None:
    """Keep what the instructor's cells draw from the solution's results, for equal figures.

    A student's process can tell whether its figure was known. So this is not for the course site,
    where a student may hand in again.
    """
    notebook = plan.notebooks[0]
    cells = as_written(notebook.notebook, solved=True)
    code = [index for index, cell in enumerate(cells) if notebook.runs(cell)]
    given = {i for i in code if notebook.is_given(cells[i]) and i not in notebook.given_outputs}
    if plan.draws_variants or "matplotlib.pyplot" not in plan.modules or not given:
        return
    workspace = Workspace(engine, plan.limits, notebook, plan.files, plan.assignment.name)
    with workspace.runner() as runner:
        for index in sorted(supporting(visible_code(notebook, cells), given).intersection(code)):
            step = workspace.step(cells[index], index, figures=index in given)
            if drawn := _drawn_by(runner, step):
                notebook.pictures[index] = drawn


def _drawn_by(runner: Runner, step: Step) -> list[tuple[str, str]]:
    digests: list[str] = []

    def none_yet(digest: str) -> str:
        digests.append(digest)
        return ""

    shown = (out.get("data", {}) for out in runner.run(replace(step, talks=True), none_yet).outputs)
    pictures = [data["image/png"] for data in shown if "image/png" in data]
    is_paired = all(digests) and len(digests) == len(pictures)
    return list(zip(digests, pictures, strict=True)) if is_paired else []


def _replies_decide(plan: NotebookPlan, position: int) -> bool:
    """Not so if the judge also sees the student's files, or how long an answer takes."""
    above = [line for p, test in plan.tests.items() if p <= position for line in test.set_up]
    helpers = [c.decode(errors="replace") for n, c in plan.own_files.items() if n.endswith(".py")]
    code = [*above, *helpers, plan.notebook.cells[position].graded]
    return not plan.shares_files and not any(map(_CLOCK.search, code))


def _agreeing(first: dict[int, Script], second: dict[int, Script]) -> dict[int, Script]:
    """Each script rests on those before it, so they end at the first that cannot be used."""
    kept, size = {}, 0
    for position, script in first.items():
        again = second[position]
        size += sum(len(request) + len(reply) for request, reply in script.messages)
        same = (script.messages, script.result.outputs) == (again.messages, again.result.outputs)
        usable = script.result.ending is Ending.OK and not script.result.observed.read_the_code
        if not (same and usable) or size > _LONGEST_SCRIPTS:
            break
        kept[position] = script
    return kept


def _given_outputs(workspace: Workspace) -> dict[int, StepResult]:
    """From the release, in a process that runs no answer or test. Empty if they write files."""
    plan, outcomes = workspace.plan, {}
    cells = as_written(plan.notebook, solved=False)
    sources = visible_code(plan, cells)
    # After a global seed, every draw of the student's would change what follows.
    given = {i for i, cell in enumerate(cells) if plan.is_given(cell) and "seed(" not in sources[i]}
    with workspace.runner() as runner:
        for index in (i for i in sorted(given) if sources[i] and supporting(sources, [i]) <= given):
            helpers = [names for names in map(names_in, sources[:index]) if names.functions]
            state = state_of(runner, needed_by(names_in(sources[index]).needs, helpers))
            result = runner.run(workspace.step(cells[index], index, figures=True))
            outcomes[index] = replace(result, rested_on=state)
        workspace.collect(runner, left := Files())
    return outcomes if left.items() <= workspace.files.items() else {}
