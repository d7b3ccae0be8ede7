"""The verdict, decided here and nowhere else, from what the section contract gives."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from pydantic.alias_generators import to_snake

from evalsmith.base import ResultWarning
from evalsmith.base.results import round_score
from evalsmith.base.section import Finding, Gate, Section
from evalsmith.base.tags import split_tag
from evalsmith.errors import InputError
from evalsmith.suite.file import owners_of
from evalsmith.suite.results import RESULTS, Against, SectionVerdict, SuiteResult
from evalsmith.text import count, sample

S = TypeVar("S", bound=Section)


def decide(
    name: str,
    minimums: Mapping[str, float],
    sections: Mapping[str, Section],
    against: Against | None = None,
) -> SuiteResult:
    """`sections` go by their keys in JSON."""
    sections = {key: sections[key] for key in sorted(sections, key=list(RESULTS).index)}
    gates = [
        *(gate for score, least in minimums.items() for gate in _minimums(score, least, sections)),
        *(gate for key, section in sections.items() for gate in _drop_limits(key, section)),
        *_unmet_limits(against.unmet_limits if against else {}),
    ]
    findings = [_gate_finding(gate, sections) for gate in gates if not gate.passed]
    warnings = {(w.code, w.message): w for section in sections.values() for w in section.warnings}
    verdicts, held = {}, []
    for key, section in sections.items():
        own = [gate for gate in gates if gate.section == key]
        passed, failures = _judge(section, own)
        findings += [finding.model_copy(update={"section": key}) for finding in failures]
        verdicts[key] = SectionVerdict(passed=passed, coverage=section.coverage())
        held += section.why_passed()
    # A forbidden call is the gravest, and a drop points at this very change.
    drops = {gate.metric for gate in gates if gate.kind}
    findings.sort(key=lambda finding: (finding.cause != "forbidden", finding.gate not in drops))
    if real := sum(map(_can_fail, gates)):
        held.insert(0, f"{count(real, 'gate')} met")
    if against and against.unchecked_limits:
        held.append(f"{count(len(against.unchecked_limits), 'drop limit')} not checked")
    # Constructed, not validated: the parts are typed already, and the schema is slow to build.
    return SuiteResult.model_construct(
        passed=not findings,
        name=name,
        reasons=[finding.title for finding in findings],
        held=[] if findings else held or ["no gate is set, so nothing could fail"],
        caveats=list(_caveats(sections.values(), against)),
        findings=findings,
        verdicts=verdicts,
        warnings=list(warnings.values()),
        against=against,
        gates=gates,
        **{to_snake(key): section for key, section in sections.items()},  # type: ignore[arg-type]
    )


def _caveats(sections: Collection[Section], against: Against | None) -> Iterator[str]:
    """What a reader of the last line alone must not miss."""
    taken = Counter[str]()
    for removal in against.removed if against else ():
        taken[removal.noun] += removal.count or 1
    if taken:
        counts = (
            count(n, noun, "queries" if noun == "query" else None) for noun, n in taken.items()
        )
        yield f"taken away: {', '.join(counts)}"
    if codes := dict.fromkeys(w.code for each in sections for w in each.warnings if w.accepted):
        yield f"accepted: {', '.join(codes)}"
    if keys := dict.fromkeys(key for each in sections for key in each.ignored_keys or ()):
        yield f"keys ignored: {sample(keys, 5)}"


def _minimums(name: str, threshold: float, sections: Mapping[str, Section]) -> list[Gate]:
    """A gate for each section that has the score. With none, one gate that fails."""
    gates, keys = [], [owner.result for owner in owners_of(name)]
    unknown_tag = None
    for key in filter(sections.__contains__, keys):
        try:
            measured = sections[key].measure(split_tag(name))
        except InputError as error:
            # Another section may have the tag.
            measured, unknown_tag = None, error
        if measured is None:
            continue
        actual = round_score(measured.value)
        is_unearned = actual >= threshold and not measured.coverage.compared
        gates.append(
            Gate(
                metric=name,
                section=key,
                threshold=threshold,
                actual=actual,
                passed=actual >= threshold and not is_unearned,
                coverage=measured.coverage,
                interval=measured.interval,
                unearned="it compared nothing" if is_unearned else None,
            )
        )
    if unknown_tag and not gates:
        raise unknown_tag
    key = next(filter(sections.__contains__, keys), keys[0])
    return gates or [Gate(metric=name, section=key, threshold=threshold, actual=None, passed=False)]


def _drop_limits(key: str, section: Section) -> list[Gate]:
    return [gate.model_copy(update={"section": key}) for gate in section.drop_gates()]


def _unmet_limits(limits: Mapping[str, float]) -> Iterable[Gate]:
    """Drop limits whose baseline should be there, and is not."""
    for name, most in limits.items():
        yield Gate(
            metric=f"{name} drop",
            section=owners_of(name)[0].result,
            kind="maxDrop",
            threshold=most,
            actual=None,
            passed=False,
            unearned="the baseline is missing",
        )


def conclude(section: S, accept: Mapping[str, str] | None = None) -> S:
    """Give a section the verdict that it has by itself. `accept` has a reason for each code."""
    for warning in section.warnings:
        if warning.blocking and accept and warning.code in accept:
            if warning.guess:
                warning.blocking, warning.accepted = None, accept[warning.code]
                warning.message += f" Accepted: {warning.accepted}"
            else:
                warning.message += " This is no guess, so `accept` does not lift it."
    section.set_verdict(_judge(section, section.drop_gates())[0])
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

    One on a tag or a check says nothing of the rest. One of 0 needs another that can fail.
    """
    names = [split_tag(gate.metric) for gate in gates if gate.kind is None]
    has_whole = any(name.tag is None and section.is_decided_by(name.metric) for name in names)
    return has_whole and (any(map(_can_fail, gates)) or section.can_fail_when_gated())


def _gaps(section: Section) -> Iterator[Finding]:
    gaps = [warning for warning in section.warnings if warning.blocking]
    if not section.coverage().compared and not gaps:
        gaps = [ResultWarning(code="", message=f"It compared {section.coverage()}.")]
    for gap in gaps:
        problem = gap.message.partition(". ")[0].removesuffix(".")
        is_word = problem[1:2].islower() or problem[1:2] == " "
        explanation = "A regression could hide behind this, so the run cannot pass."
        if gap.guess:
            explanation += f" If none does, give the section `accept: {{{gap.code}: REASON}}`."
        yield Finding(
            title=problem[0].lower() + problem[1:] if is_word else problem,
            cause="unchecked",
            label="Not checked",
            tone="warn",
            explanation=explanation,
        )


def _gate_finding(gate: Gate, sections: Mapping[str, Section]) -> Finding:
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
        finding = sections[gate.section].explain(gate)
    return finding.model_copy(
        update={"title": _title(gate), "section": gate.section, "gate": gate.metric}
    )


def _title(gate: Gate) -> str:
    if gate.actual is not None or gate.unearned:
        return gate.failure()
    needs = " or ".join(dict.fromkeys(owner.needs for owner in owners_of(gate.metric)))
    return f"{gate.metric} has no score: its gate needs {needs}"
