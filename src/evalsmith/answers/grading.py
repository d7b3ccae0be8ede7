"""Grade a pipeline's answers: retrieval's labels are the cases, and its run holds the trials."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

from evalsmith.answers.options import AnswerOptions
from evalsmith.answers.results import AnswersResult
from evalsmith.cases import prompts
from evalsmith.cases.case import Case, GoldenCase, read_cases
from evalsmith.cases.grading import CaseSet
from evalsmith.cases.reading import TrialRows, Trials
from evalsmith.cases.sheets import with_rules_parsed
from evalsmith.checks.citations import Abstains, LabelledTrace
from evalsmith.errors import InputError
from evalsmith.files.sources import Inline
from evalsmith.retrieval.detail_models import Hit, Retrieved
from evalsmith.retrieval.details import retrieved
from evalsmith.retrieval.labels.files import is_label_key
from evalsmith.retrieval.labels.side_files import run_rows
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.options import OwnRun, ScoringOptions
from evalsmith.traces.plain import to_plain
from evalsmith.traces.reading import read_row
from evalsmith.traces.returned import ANSWER_KEYS, passage_ids, passages_in
from evalsmith.traces.rows import is_plain_row
from evalsmith.traces.shapes import ShapeError, first
from evalsmith.traces.trace import Trace


def question_cases(loader: Loader, qrels: Any, queries: object, options: AnswerOptions) -> CaseSet:
    """A case for each labelled query, with the `checks` and other rules that its label has."""
    if options.abstains:
        rule = Abstains(checks=options.abstains, is_alone=not options.checks)
        options = options.model_copy(update={"checks": [*options.checks, rule]})
    read = partial(_read_questions, loader, qrels, queries, options)
    return CaseSet(read, options, loader.labels(qrels).label)


def written_questions(loader: Loader, qrels: Any, queries: object) -> list[dict[str, Any]]:
    """Each labelled query, as a case would be written."""
    labels = loader.labels(qrels)
    described = loader.queries(queries, labels)
    cases: dict[str, dict[str, Any]] = {query: {"id": query} for query in labels.query_names}
    for each in filter(None, (labels.described, described)):
        is_sheet = each.label.lower().endswith((".csv", ".tsv", ".xlsx"))
        for query in each.rows.keys() & cases.keys():
            place, row = each.rows[query]
            rules = {key: value for key, value in row.items() if not is_label_key(key)}
            cases[query] |= with_rules_parsed(rules, place) if is_sheet else rules
            cases[query] |= {
                "input": each.texts.get(query),
                "tags": each.tags.get(query),
                "knownFailure": each.known_failures.get(query),
            }
    return list(cases.values())


def _read_questions(
    loader: Loader, qrels: Any, queries: object, options: AnswerOptions
) -> dict[str, Case]:
    source = Inline(written_questions(loader, qrels, queries), loader.labels(qrels).label)
    return read_cases(source, GoldenCase, options.checks)


class RunAnswers(Trials):
    """The answers in a run. Each knows which of its passages hold evidence."""

    def __init__(self, loader: Loader, qrels: Any, run: OwnRun, options: ScoringOptions) -> None:
        super().__init__(loader.source(run.given, "run"))
        self._score = partial(retrieved, loader, qrels, run, options)

    @cached_property
    def retrieved(self) -> dict[str, Retrieved]:
        return self._score()

    def read(self, ids: Collection[str]) -> TrialRows:
        by_query, has_answers = self.retrieved, False
        for query, (place, row) in run_rows(self.source):
            trace = _trace_in(row, place)
            has_answers = has_answers or trace.answer is not None or bool(trace.error)
            if trace.error:
                self.errors[query] = trace.error
            # As in retrieval, a query without labels is passed over.
            if query in ids and query in by_query:
                yield query, _labelled(trace, row, by_query[query])
        if not has_answers:
            raise InputError(
                f"{self.label}: has hits but no answers. For `answers`, have the target return "
                "{answer, contexts}, or LangChain's or LlamaIndex's own response."
            )


def _trace_in(written: Mapping[str, Any], place: str) -> Trace:
    row = to_plain(dict(written))
    answer = first(row, *ANSWER_KEYS)
    try:
        if is_plain_row(row):
            return read_row(row, needs_calls=False)
        trace = read_row(row | {"answer": answer}, needs_calls=False) if answer else None
    except ShapeError as error:
        raise InputError(f"{place}: {error}") from None
    return trace or Trace(answer=answer, error=row.get("error") and str(row["error"]))


def _labelled(trace: Trace, row: Mapping[str, Any], retrieval: Retrieved) -> LabelledTrace:
    """The passages stay as they were listed, since `[n]` counts those that the model saw."""
    labelled = LabelledTrace(**{field.name: getattr(trace, field.name) for field in fields(trace)})
    listed = trace.passages or passages_in(row) or row.get("hits")
    if not isinstance(listed, list):
        listed = [{"id": hit.doc_id, "text": hit.text} for hit in retrieval.hits]
    labelled.passages, labelled.evidence_found = to_plain(listed), retrieval.found
    relevant = [hit for hit in retrieval.hits if hit.relevant]
    labelled.evidence_at = {
        at
        for at, passage in enumerate(labelled.passages or ())
        if any(_is_hit(passage, hit) for hit in relevant)
    } or {hit.rank - 1 for hit in relevant}
    return labelled


def _is_hit(passage: Any, hit: Hit) -> bool:
    # Quoted evidence is in one passage. A judged id stands for all chunks of its document.
    is_by_id = hit.evidence is None and hit.doc_id in passage_ids(passage)
    return is_by_id or (hit.text is not None and _has_value(passage, hit.text))


def _has_value(passage: Any, text: str) -> bool:
    """`columns` may have named any field as the text."""
    if isinstance(passage, dict | list):
        parts = passage.values() if isinstance(passage, dict) else passage
        return any(_has_value(part, text) for part in parts)
    return bool(passage == text)


def check_answers(
    cases: CaseSet, now: RunAnswers, before: RunAnswers | None, earlier: CaseSet | None
) -> AnswersResult:
    result = prompts.check_answers(AnswersResult, cases, [*filter(None, (now, before))], earlier)
    table = result.by_evidence
    rows = {True: table.retrieved, False: table.missed, None: table.unanswerable}
    for row in result.per_case:
        found = now.retrieved[row.id].found
        if row.candidate.passed:
            rows[found].passed += 1
        else:
            rows[found].failed += 1
            row.cause = "retrieval" if found is False else "generation"
    if result.failed_cases:
        result.summary += f" {table.sentence()}"
    return result
