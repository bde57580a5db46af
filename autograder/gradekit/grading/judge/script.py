"""Where an answer's replies equal the solution's, the verdict is known and no judge need start."""

import copy
from dataclasses import replace

from gradekit.engine.host.runner import Runner
from gradekit.engine.job import Conversation, Step, StepResult
from gradekit.grading.plan import Script


class OffScript(Exception):
    """The judge did not ask what it asked of the solution, so the script cannot stand for it."""


def recording(judge: Runner, step: Step, scripts: dict[int, Script]) -> Conversation:
    conversation, messages = judge.converse(step), []
    message = advance(conversation, None)
    while isinstance(message, str):
        messages.append((message, (yield message)))
        message = advance(conversation, messages[-1][1])
    scripts[step.key] = Script(impersonal(step), messages, copy.deepcopy(message))
    return message


def following(judge: Runner, step: Step, script: Script) -> Conversation:
    """Ask what the judge would. At the first other reply, it starts and is brought up to date."""
    answers = []
    for request, reply in script.messages:
        answers.append((yield request))
        if answers[-1] != reply:
            break
    else:
        judge.assume(step, answers)
        return copy.deepcopy(script.result)
    conversation = judge.converse(step)
    message = advance(conversation, None)
    for (request, _), answer in zip(script.messages, answers, strict=False):
        if message != request:
            raise OffScript
        message = advance(conversation, answer)
    while isinstance(message, str):
        message = advance(conversation, (yield message))
    return message


def impersonal(step: Step) -> Step:
    """Without what differs between students whose tests would run alike."""
    return replace(step, key=-1, brief=step.brief and replace(step.brief, student_code=()))


def advance(conversation: Conversation, answer: str | None) -> str | StepResult:
    try:
        return next(conversation) if answer is None else conversation.send(answer)
    except StopIteration as ended:
        result: StepResult = ended.value
        return result
