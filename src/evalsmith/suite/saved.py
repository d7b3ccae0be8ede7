"""Results that come back from a file or a caller. They may be old, or edited on the way."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from evalsmith.base.section import Finding, Section
from evalsmith.base.tags import split_tag
from evalsmith.compare.score_table import Bootstrap
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import Source
from evalsmith.suite.file import owners_of
from evalsmith.suite.results import FORMAT_VERSION, RESULTS, SuiteResult
from evalsmith.suite.verdict import conclude, decide
from evalsmith.text import quote


def read_section(key: str, source: Source) -> Section:
    section = load(source).parse(RESULTS[key])
    return (
        conclude(section)
        if section.passed is None and not any(section.contradictions())
        else section
    )


def require_consistent(sections: Mapping[str, Section]) -> None:
    """A report must not say PASS above rows that say otherwise."""
    for key, section in sections.items():
        for problem in section.contradictions():
            raise InputError(f"{key}: {problem}. Give the result as it was returned.")


def require_scores(sections: Mapping[str, Section], names: Iterable[str]) -> None:
    """A gate whose score was left out of a shortened result could fail wrongly."""
    for name in names:
        for section in (sections.get(owner.result) for owner in owners_of(name)):
            if section is not None and section.omitted and not _has_score(section, name):
                raise InputError(
                    f"gate {quote(name)}: its score is not in this result, which was shortened. "
                    "Get the result again with a higher `limit`, or use run_suite."
                )


def _has_score(section: Section, name: str) -> bool:
    with suppress(InputError):
        return section.measure(split_tag(name)) is not None
    return False


def read_report(source: Source) -> SuiteResult:
    """A JSON report, with the verdict that it was saved with."""
    document = load(source)
    if not isinstance(document.value, dict) or not document.value.keys() >= {"passed", "gates"}:
        raise InputError(
            f"{source.label}: is not a JSON report of evalsmith's. Write one with -r FILE.json."
        )
    version = document.value.get("formatVersion", "0.1")
    if version not in ("0.1", "0.2", FORMAT_VERSION):
        raise InputError(f"{source.label}: has the format {quote(version)}. Upgrade evalsmith.")
    result = document.parse(SuiteResult)
    sections = result.sections()
    require_consistent(sections)
    for gate in result.gates:
        # Before 0.3.0, a gate did not name its section.
        with suppress(ValueError, IndexError):
            gate.section = gate.section or owners_of(gate.score_name)[0].result
    if version == "0.1":
        _upgrade(result)
    has_failures = result.findings or not all(gate.passed for gate in result.gates)
    if version != "0.1":
        has_failures = has_failures or any(s.failures(gated=True) for s in sections.values())
    if result.passed == bool(has_failures) or result.verdicts.keys() != sections.keys():
        raise InputError(
            f"{source.label}: `passed` contradicts the rest of it. Run the suite again."
        )
    return result


def _upgrade(saved: SuiteResult) -> None:
    """Format 0.1 has no intervals, findings or section verdicts. Its own reasons still stand."""
    saved.version, sections = "0.1.0", saved.sections()
    if (scores := saved.retrieval) is not None and not scores.omitted:
        scores.bootstrap = Bootstrap() if saved.comparison is None else saved.comparison.bootstrap
        scores.intervals = scores.per_query.intervals(scores.per_query.scores, scores.bootstrap)
    today = decide(saved.name, {}, sections)
    with suppress(InputError, ValueError):
        today = decide(
            saved.name, {g.metric: g.threshold for g in saved.gates if not g.kind}, sections
        )
    known = {(gate.metric, gate.passed): gate for gate in today.gates}
    saved.gates = [known.get((gate.metric, gate.passed), gate) for gate in saved.gates]
    saved.findings = []
    for reason in saved.reasons:
        parts = [reason] if any(f.title == reason for f in today.findings) else reason.split(", ")
        for title in parts if "agent" in reason or "forbidden" in reason else [reason]:
            same = (finding for finding in today.findings if finding.title == title)
            saved.findings.append(next(same, None) or _old_finding(title, saved))
    if saved.passed:
        saved.held = today.held or ["it passed under the rules of evalsmith 0.1"]
    saved.verdicts = today.verdicts
    for key, verdict in saved.verdicts.items():
        if verdict.passed is not None:
            verdict.passed = all(finding.section != key for finding in saved.findings)


def _old_finding(title: str, saved: SuiteResult) -> Finding:
    gate = next(
        (g for g in saved.gates if not g.passed and title.startswith(f"{g.score_name} ")), None
    )
    cases = "regression" if "prompt" in title else "agentCases"
    return Finding(
        title=title,
        section=gate.section if gate else cases,
        cause="failed",
        gate=gate and gate.metric,
        label="Checks failed",
        tone="fail",
        explanation="This failed the run under the rules of evalsmith 0.1.",
    )
