"""Gates: their names, and whether each is met. One that could not have failed is not."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from evalsmith.base.results import round_difference, round_score, score_text
from evalsmith.base.section import Change, Coverage, Gate, Section
from evalsmith.base.tags import Limits, ScoreName, split_tag
from evalsmith.errors import InputError
from evalsmith.suite.sections import SECTIONS, section_of, spell_metric
from evalsmith.text import quote


def parse_gate(name: str) -> str:
    """The one spelling of a gate's name. Raises ValueError."""
    metric, tag = split_tag(name)
    if metric == "tool_calls" and tag:
        raise ValueError("tool_calls checks one trace and has no tags. Use agent_pass_rate[TAG].")
    return str(ScoreName(spell_metric(metric), tag))


Gates = Limits[Annotated[str, AfterValidator(parse_gate)]]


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
            values[parse_gate(name)] = float(number)
        except ValueError as error:
            raise InputError(f"{option}: {error}") from None
    return values


def check_gates(sections: Mapping[str, Section], minimums: Mapping[str, float]) -> list[Gate]:
    """The minimums, then the drop limits that the sections carry."""
    return [
        *(
            _minimum(name, least, sections.get(section_of(name)))
            for name, least in minimums.items()
        ),
        *(_drop_limit(*drop) for section in sections.values() for drop in section.drops()),
    ]


def unmeasured_drops(limits: Mapping[str, float]) -> list[Gate]:
    """Drop limits whose baseline should be there, and is not."""
    common: dict[str, Any] = {"kind": "maxDrop", "actual": None, "passed": False}
    return [
        Gate(metric=f"{name} drop", threshold=most, unearned="the baseline is missing", **common)
        for name, most in limits.items()
    ]


def _minimum(name: str, threshold: float, section: Section | None) -> Gate:
    measured = None
    try:
        measured = None if section is None else section.measure(split_tag(name))
    except InputError:
        if section is None or not section.omitted:
            raise
    if measured is None:
        if section is not None and section.omitted:
            # Failing the gate could be the wrong verdict.
            raise InputError(
                f"gate {quote(name)}: its score is not in this result, which was shortened. Get "
                "the result again with a higher `limit`, or use run_suite."
            )
        return Gate(metric=name, threshold=threshold, actual=None, passed=False)
    actual = round_score(measured.value)
    unearned = None if measured.coverage.compared else "it compared nothing"
    return Gate(
        metric=name,
        threshold=threshold,
        actual=actual,
        passed=actual >= threshold and not unearned,
        coverage=measured.coverage,
        interval=measured.interval,
        unearned=unearned if actual >= threshold else None,
    )


def _drop_limit(change: Change, coverage: Coverage) -> Gate:
    drop, limit, unearned = 0 - round_difference(change.delta.mean), change.max_drop or 0, None
    if drop <= limit and 2 * coverage.compared < coverage.total:
        unearned = f"the baseline has only {coverage}"
    elif drop <= limit and round_score(change.baseline) <= limit:
        unearned = f"the baseline scores only {score_text(change.baseline)}"
    return Gate(
        metric=f"{change.metric} drop",
        kind="maxDrop",
        threshold=limit,
        actual=drop,
        passed=drop <= limit and not unearned,
        coverage=coverage,
        unearned=unearned,
    )


def gate_failure(gate: Gate) -> str:
    if gate.actual is None and not gate.unearned:
        return (
            f"{gate.metric} has no score: its gate needs {SECTIONS[section_of(gate.metric)].needs}"
        )
    if gate.unearned:
        return f"{gate.metric} proves nothing: {gate.unearned}"
    if gate.kind == "maxDrop":
        return f"{gate.score_name} fell by {gate.actual:.4f}, more than {gate.threshold:.10g}"
    return f"{gate.metric} is {gate.actual:.4f}, below {gate.threshold:.10g}"
