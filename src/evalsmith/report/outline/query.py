"""What `explain` says of one query, and what `labels check` says of quotes."""

from typing import TYPE_CHECKING

from evalsmith.base.results import score_text
from evalsmith.report.outline.blocks import Block, Column, Row, Table, Text, id_list, name
from evalsmith.report.outline.trials import compared_case
from evalsmith.retrieval.detail_models import (
    Expected,
    Hit,
    LabelCheck,
    Outcome,
    QueryDetail,
    QuoteProblem,
    RunDetail,
)
from evalsmith.text import clip

if TYPE_CHECKING:
    from evalsmith.cases.comparison import ComparedCase

_BRIEF_HITS, _BRIEF_EXPECTED = 3, 5
_MOST_PIECES = 4
_PASSAGE_LENGTH = 200
_AROUND_EVIDENCE = 60
_EVIDENCE_LENGTH = 600
_MOST_PROBLEMS = 100
_MOST_FILES = 5
_QUOTE_LENGTH = 400


def query(detail: QueryDetail, verbose: bool) -> list[Block]:
    """In brief, only the first run's hits are listed, and only the top few."""
    asked = [Text(clip(detail.text, 1000))] if detail.text else []
    tags = [Text(f"Tags: {', '.join(map(name, detail.tags))}")] if detail.tags else []
    runs, most = (detail.runs, None) if verbose else (detail.runs[:1], _BRIEF_HITS)
    hits = [_hits(run, most) for run in runs]
    return [*asked, *tags, _scores(detail), _expected(detail, verbose), *hits]


def compared(detail: "QueryDetail | ComparedCase", verbose: bool) -> list[Block]:
    if not isinstance(detail, QueryDetail):
        return compared_case(detail.input, detail.configs, verbose)
    if verbose:
        return query(detail, verbose)
    return [_scores(detail), _expected(detail, verbose)]


def _scores(detail: QueryDetail) -> Table:
    """A query with nothing to find has no score worth reading."""
    own = detail.runs[-1].own_label_metrics
    rows = []
    for metric in detail.runs[0].metrics if detail.expected else ():
        scores = (score_text(run.metrics[metric]) for run in detail.runs)
        rows.append(Row([metric, *scores, score_text(own.get(metric)) if own else None]))
    titles = [*(name(run.name) for run in detail.runs), "under main's labels"]
    return Table("", [Column("metric", "name"), *map(Column, titles)], rows)


def _expected(detail: QueryDetail, verbose: bool) -> Block:
    if not detail.expected:
        return Text("Nothing is labelled relevant for this query.")
    rows = [
        Row(
            [_title(expected, at), *(_outcome(run.outcomes[at]) for run in detail.runs)],
            _quotes(expected),
        )
        for at, expected in enumerate(detail.expected[: None if verbose else _BRIEF_EXPECTED])
    ]
    columns = [Column("", "name"), *(Column(name(run.name), "name") for run in detail.runs)]
    title = f"Should be in the top {detail.depth}"
    return Table(title, columns, rows, len(detail.expected) + detail.more_expected)


def _quotes(expected: Expected) -> list[str]:
    quotes = [expected.quote, *(expected.or_quotes or ())] if expected.quote else []
    return [
        f'{"or " if at else ""}"{_one_line(q, _EVIDENCE_LENGTH)}"' for at, q in enumerate(quotes)
    ]


def _title(expected: Expected, at: int) -> str:
    if expected.quote is None:
        return f"{name(expected.doc_id or '')} (grade {expected.grade:g})"
    return f"quote {at + 1}" + (f" in {name(expected.doc_id)}" if expected.doc_id else "")


def _outcome(outcome: Outcome) -> Text:
    if not outcome.missed:
        return Text(f"rank {outcome.rank}", "pass")
    if outcome.pieces:
        ranks = ", ".join(f"{rank:,}" for rank, _ in outcome.pieces[:_MOST_PIECES])
        more = ", ..." if len(outcome.pieces) > _MOST_PIECES else ""
        where = f" ({sum(share for _, share in outcome.pieces):.0%} at rank {ranks}{more})"
    else:
        where = f" (rank {outcome.rank:,})" if outcome.rank else ""
    return Text(f"{outcome.share:.0%} found{where}" if outcome.share else f"missed{where}", "fail")


def _hits(run: RunDetail, most: int | None) -> Block:
    if run.error is not None:
        return Text(f"{name(run.name)}: retrieval failed: {run.error}", "fail")
    if not run.hits:
        return Text(f"{name(run.name)}: has no hits for this query.", "warn")
    has_ids = any(hit.doc_id for hit in run.hits)
    rows = [
        Row(
            [str(hit.rank), name(hit.doc_id or "-") if has_ids else None, _relevance(hit)],
            [_excerpt(hit)] if hit.text else [],
        )
        for hit in run.hits[:most]
    ]
    marks = "; evidence is between >> and <<" if any(hit.evidence for hit in run.hits) else ""
    title = f"Top {len(rows)} of {run.retrieved:,} hits of {name(run.name)}{marks}"
    columns = [Column("rank"), Column("document", "name"), Column("", "word")]
    return Table(title, columns, rows, keys=2)


def _relevance(hit: Hit) -> Text:
    if hit.evidence is not None:
        size = f"{len(hit.text or ''):,} characters"
        return Text(f"evidence, in {size}", "pass") if hit.evidence else Text(size)
    if hit.grade is None:
        return Text("unjudged")
    return Text(f"grade {hit.grade:g}", "pass" if hit.relevant else None)


def _excerpt(hit: Hit) -> str:
    """The evidence with a little text around it or, if there is none, the passage's start."""
    text = hit.text or ""
    if not hit.evidence:
        return _one_line(text, _PASSAGE_LENGTH)
    parts, reached = [], 0
    for start, end in hit.evidence:
        between = text[reached:start]
        if len(between) > 2 * _AROUND_EVIDENCE:
            after_last = between[:_AROUND_EVIDENCE] if reached else ""
            between = f"{after_last}...{between[-_AROUND_EVIDENCE:]}"
        parts += [between, f">>{_one_line(text[start:end], _EVIDENCE_LENGTH)}<<"]
        reached = end
    return " ".join("".join([*parts, clip(text[reached:], _AROUND_EVIDENCE)]).split())


def _one_line(text: str, width: int) -> str:
    return clip(" ".join(text[: 2 * width].split()), width)


def label_problems(result: LabelCheck) -> list[Block]:
    rows = [_problem_row(problem) for problem in result.problems[:_MOST_PROBLEMS]]
    columns = [Column("query", "name"), Column("problem", "name")]
    blocks: list[Block] = [Table("", columns, rows, len(result.problems))] if rows else []
    return blocks + id_list("Not read, as they are not text", result.unread_files, 0, _MOST_FILES)


def _problem_row(problem: QuoteProblem) -> Row:
    lines = [f"quote: {_one_line(problem.quote, _QUOTE_LENGTH)}"]
    if nearest := problem.nearest:
        lines.append(f"nearest, in {name(nearest.doc)}: {_one_line(nearest.text, _QUOTE_LENGTH)}")
    if problem.problem == "common":
        fault = f"too common: in {problem.places:,} places"
    else:
        fault = f"not in {name(problem.doc or 'the documents')}"
    return Row([name(problem.query_id), Text(fault, "fail")], lines)
