"""Gate names, and each gate's score in a run's results."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple, TypeVar

from pydantic import AfterValidator

from evalsmith.base import DISTINCT_KEYS, round_difference, round_score
from evalsmith.errors import InputError
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import Fraction
from evalsmith.suite.results import Gate, SuiteResult
from evalsmith.text import canonical, quote, suggest

T = TypeVar("T")

_SECTION_OF = {
    "tool_calls": "tool_calls",
    "prompt_pass_rate": "regression",
    "agent_pass_rate": "agent_cases",
}
_PASS_HAT = re.compile(r"pass\^([1-9][0-9]{0,5})")


class GateName(NamedTuple):
    """`recall@5[billing]` is the metric recall@5 over the tag billing."""

    metric: str
    tag: str | None
    section: str

    def __str__(self) -> str:
        return self.metric if self.tag is None else f"{self.metric}[{self.tag}]"


def parse_gate(name: str) -> GateName:
    """Raises ValueError."""
    head, bracket, rest = name.strip().partition("[")
    metric, tag = head.strip().lower(), canonical(rest[:-1].strip()) if bracket else None
    if bracket and not (tag and rest.endswith("]")):
        raise ValueError(f"{quote(name)} should name its tag as in recall@5[billing].")
    if metric == "tool_calls" and tag:
        raise ValueError("tool_calls checks one trace and has no tags. Use agent_pass_rate[TAG].")
    if metric in _SECTION_OF:
        return GateName(metric, tag, _SECTION_OF[metric])
    if _PASS_HAT.fullmatch(metric):
        return GateName(metric, tag, "agent_cases")
    return GateName(str(parse_metric(head, (*_SECTION_OF, "pass^2"))), tag, "retrieval")


Gates = Annotated[
    dict[Annotated[str, AfterValidator(lambda name: str(parse_gate(name)))], Fraction],
    DISTINCT_KEYS,
]


def parse_assignments(lines: Iterable[str], option: str) -> dict[str, float]:
    """`metric=value` texts, as `option` gives them. Blank and # lines are passed over."""
    values = {}
    for line in filter(None, map(str.strip, lines)):
        if line.startswith("#"):
            continue
        name, _, number = line.rpartition("=")
        if not name or not re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]+)?", number):
            raise InputError(f"{option}: {quote(line)} should be METRIC=VALUE, as in recall@5=0.8.")
        if float(number) > 1:
            raise InputError(f"{option}: {quote(line)} should have a value from 0 to 1.")
        try:
            values[str(parse_gate(name))] = float(number)
        except ValueError as error:
            raise InputError(f"{option}: {error}") from None
    return values


def check_gates(result: SuiteResult, minimums: Mapping[str, float]) -> list[Gate]:
    """The minimums, then the drop limits that the retrieval result carries."""
    gates = []
    for name, threshold in minimums.items():
        score = _score(result, parse_gate(name))
        actual = None if score is None else round_score(score)
        passed = actual is not None and actual >= threshold
        gates.append(Gate(metric=name, threshold=threshold, actual=actual, passed=passed))
    for change in (result.retrieval and result.retrieval.change) or ():
        if change.max_drop is not None:
            drop = 0 - round_difference(change.delta.mean)
            gates.append(
                Gate(
                    metric=f"{change.metric} drop",
                    kind="maxDrop",
                    threshold=change.max_drop,
                    actual=drop,
                    passed=drop <= change.max_drop,
                )
            )
    return gates


def _score(result: SuiteResult, gate: GateName) -> float | None:
    if gate.section == "retrieval" and (retrieval := result.retrieval):
        scope = _tagged(gate, {s.tag: s for s in retrieval.slices or ()}) or retrieval
        return scope.metrics.get(gate.metric)
    if gate.section == "tool_calls" and result.tool_calls:
        return result.tool_calls.score
    if gate.section == "regression" and (prompts := result.regression):
        return (
            _tagged(gate, {t.tag: t for t in prompts.tags or ()}) or prompts
        ).candidate_pass_rate
    if gate.section == "agent_cases" and (agent := result.agent_cases):
        cases = _tagged(gate, {t.tag: t for t in agent.tags or ()}) or agent
        if gate.metric == "agent_pass_rate":
            return cases.pass_rate
        return cases.pass_hat_k.get(gate.metric.removeprefix("pass^"))
    return None


def _tagged(gate: GateName, by_tag: Mapping[str, T]) -> T | None:
    if gate.tag is None:
        return None
    if gate.tag not in by_tag:
        origin = "scored query in `retrieval.queries`" if gate.section == "retrieval" else "case"
        raise InputError(
            f"gate {gate}: unknown tag {quote(gate.tag)}: no {origin} has it. "
            + suggest(gate.tag, by_tag)
        )
    return by_tag[gate.tag]
