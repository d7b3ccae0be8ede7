"""The verdict, decided here and nowhere else, from what the section contract gives."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic.alias_generators import to_snake

from evalsmith.base import ResultWarning
from evalsmith.base.section import Finding, Gate, Section
from evalsmith.base.tags import split_tag
from evalsmith.suite.against_result import Against
from evalsmith.suite.gates import check_gates, gate_failure, unmeasured_drops
from evalsmith.suite.results import SectionVerdict, SuiteResult
from evalsmith.suite.sections import SECTIONS, section_of
from evalsmith.text import count

S = TypeVar("S", bound=Section)


def decide(
    name: str,
    minimums: Mapping[str, float],
    sections: Mapping[str, Section],
    against: Against | None = None,
) -> SuiteResult:
    """`sections` go by their keys in JSON."""
    _require_whole_tables()
    gates = check_gates(sections, minimums)
    gates += unmeasured_drops(against.unmet_limits) if against else ()
    findings = [_gate_finding(gate, sections) for gate in gates if not gate.passed]
    warnings = {(w.code, w.message): w for section in sections.values() for w in section.warnings}
    verdicts, held = {}, []
    for key, section in sections.items():
        own = [gate for gate in gates if section_of(gate.score_name) == key]
        passed, failures = _judge(section, own)
        findings += [finding.model_copy(update={"section": key}) for finding in failures]
        verdicts[key] = SectionVerdict(passed=passed, coverage=section.coverage())
        held += section.why_passed()
    if real := sum(map(_can_fail, gates)):
        held.insert(0, f"{count(real, 'gate')} met")
    if against and against.unchecked_limits:
        held.append(f"{count(len(against.unchecked_limits), 'drop limit')} not checked")
    parts: dict[str, Any] = {to_snake(key): section for key, section in sections.items()}
    # Constructed, not validated: the parts are typed already, and the schema is slow to build.
    return SuiteResult.model_construct(
        passed=not findings,
        name=name,
        reasons=[finding.title for finding in findings],
        held=[] if findings else held or ["no gate is set, so nothing could fail"],
        findings=findings,
        verdicts=verdicts,
        warnings=list(warnings.values()),
        against=against,
        gates=gates,
        **parts,
    )


@cache
def _require_whole_tables() -> None:
    """A section that is half added would not be run, or would be run and not shown."""
    fields = {
        field.alias
        for field in SuiteResult.model_fields.values()
        if any(
            isinstance(kind, type) and issubclass(kind, Section)
            for kind in get_args(field.annotation)
        )
    }
    if strays := fields ^ SECTIONS.keys():
        raise TypeError(f"{strays} must be both in SECTIONS and a field of SuiteResult.")


def conclude(section: S) -> S:
    """Give a section the verdict that it has by itself."""
    section.set_verdict(_judge(section, check_gates({"": section}, {}))[0])
    return section


def _judge(section: Section, gates: list[Gate]) -> tuple[bool | None, list[Finding]]:
    """A section passes only if it compared something, and nothing could hide from it."""
    failures = section.failures(_is_gated(section, gates))
    if failures is None and all(gate.passed and not _can_fail(gate) for gate in gates):
        return None, []
    failures = [*(failures or ()), *_gaps(section)]
    if gates and not any(map(_can_fail, gates)) and not _is_gated(section, gates):
        for finding in failures:
            finding.explanation += " A gate of 0 cannot fail, so by itself it excuses nothing."
    return not failures and all(gate.passed for gate in gates), failures


def _can_fail(gate: Gate) -> bool:
    return gate.kind is not None or gate.threshold > 0


def _is_gated(section: Section, gates: list[Gate]) -> bool:
    """Whether a minimum on the whole section decides how many failures are too many.

    One on a tag says nothing of the other cases. One of 0 needs something else that can fail.
    """
    has_whole = any(gate.kind is None and split_tag(gate.metric).tag is None for gate in gates)
    return has_whole and (any(map(_can_fail, gates)) or section.can_fail_when_gated())


def _gaps(section: Section) -> Iterator[Finding]:
    gaps = [warning for warning in section.warnings if warning.blocking]
    if not section.coverage().compared and not gaps:
        gaps = [ResultWarning(code="", message=f"It compared {section.coverage()}.")]
    for gap in gaps:
        problem = gap.message.partition(". ")[0].removesuffix(".")
        is_word = problem[1:2].islower() or problem[1:2] == " "
        yield Finding(
            title=problem[0].lower() + problem[1:] if is_word else problem,
            cause="unchecked",
            label="Not checked",
            tone="warn",
            explanation="A regression could hide behind this, so the run cannot pass.",
        )


def _gate_finding(gate: Gate, sections: Mapping[str, Section]) -> Finding:
    key = section_of(gate.score_name)
    if gate.actual is None:
        explanation = "A gate with nothing to measure always fails."
        finding = Finding(label="Not measured", tone="warn", explanation=explanation)
    elif gate.unearned:
        explanation = (
            f"No run could have shown a fall of more than {gate.threshold:.10g} against this "
            "baseline. Check that it is main's whole result, with the ids that the labels use."
        )
        finding = Finding(label="Not checked", tone="warn", explanation=explanation)
    else:
        finding = sections[key].explain(gate)
    place = {"title": gate_failure(gate), "section": key, "gate": gate.metric}
    return finding.model_copy(update=place)
