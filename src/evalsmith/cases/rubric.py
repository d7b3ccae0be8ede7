"""All that a case's trials are held to: its own rules, over those of its set."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import msgspec

from evalsmith.calls.expected import ExpectedCall
from evalsmith.calls.rules import Rules
from evalsmith.cases.case import Case, CaseTurn
from evalsmith.cases.options import AgentRules, TrialRules
from evalsmith.checks.check import Check
from evalsmith.text import clip, printable

# These cover a whole conversation, so its turns do not inherit them.
_WHOLE_RUN: dict[str, Any] = {"checks": []} | dict.fromkeys(
    ("forbidden_tools", "before", "max_calls", "max_tokens", "max_seconds", "max_cost")
)


class Rubric(msgspec.Struct, gc=False):
    """For a case, or for one of its turns."""

    case: Case
    checks: Sequence[Check]
    budgets: dict[str, float] | None
    # The file of cases, to name in an error.
    label: str
    # These two are None for a prompt.
    rules: AgentRules | None = None
    expected: list[ExpectedCall] | None = None
    state: Sequence[Check] = ()
    turns: Sequence["Rubric"] = ()

    @classmethod
    def of(
        cls, case: Case, shared: TrialRules | None, label: str, turn: CaseTurn | None = None
    ) -> Self:
        own = turn or case
        rules = own if shared is None else shared.under(own)
        rubric = cls(case, rules.checks, rules.budgets() or None, label)
        if isinstance(rules, AgentRules):
            rubric.expected = getattr(own, "expected", None)
            rubric.rules = rules.with_free_calls() if rubric.expected is None else rules
            # A turn's calls are free without `expected`, so [] means none, in whatever order.
            if turn and rubric.expected == [] and rules.extra_calls is None:
                rubric.rules = rules.model_copy(update={"extra_calls": "forbid"})
        if turn is None:
            rubric.state = case.state or ()
            if case.turns:
                inherited = rules.model_copy(update=_WHOLE_RUN) if rubric.rules else None
                rubric.turns = [
                    cls.of(_as_far_as(case, at, each), inherited, label, each)
                    for at, each in enumerate(case.turns)
                ]
        return rubric

    @property
    def where(self) -> str:
        name = clip(self.case.id)
        return f'{self.label}: case "{name if name.isprintable() else printable(name)}"'

    @property
    def checks_more_than_calls(self) -> bool:
        """Whether a trial could fail though the calls of the whole run are free."""
        if self.checks or self.budgets or self.state:
            return True
        return bool(self.turns) and any(
            turn.checks_more_than_calls
            or turn.expected
            or (turn.rules and (turn.rules.limits_calls or turn.rules.forbids_extras))
            for turn in self.turns
        )

    def with_turns(self) -> list["Rubric"]:
        return [self, *self.turns]

    def keyed_checks(self) -> Iterator[tuple[str, Check]]:
        """Each check on an answer or the state, with the key that its grade has."""
        for at, turn in enumerate(self.turns):
            yield from ((f"{key('turn', at)} {own}", check) for own, check in turn.keyed_checks())
        yield from ((key("check", at), check) for at, check in enumerate(self.checks))
        yield from ((key("state", at), check) for at, check in enumerate(self.state))

    def demands(self) -> list[object]:
        """Equal for two rubrics that grade alike."""
        rules = self.rules and [getattr(self.rules, name) for name in Rules.model_fields]
        turns = [turn.demands() for turn in self.turns]
        return [self.checks, self.budgets, rules, self.expected, self.state, turns]


def _as_far_as(case: Case, at: int, turn: CaseTurn) -> Case:
    """A check that reads the case must not see the questions that come after its turn."""
    matchers = (
        each for step in getattr(turn, "expected", None) or () for each in step.args.values()
    )
    reads_case = any(isinstance(c, Check) and c.reads_trial for c in (*turn.checks, *matchers))
    return case.model_copy(update={"input": case.input[: at + 1]}) if reads_case else case


@lru_cache(maxsize=1024)
def key(noun: str, index: int) -> str:
    """As in "check 2": what tells a grade from the others of its case."""
    return f"{noun} {index + 1}"
