"""What to tell someone whose check has a `type` that is a typo, or another tool's."""

import re
from collections.abc import Collection

from evalsmith.base.spelling import edits
from evalsmith.text import fold, quote, sample

# Each key lists names from promptfoo, whose text checks are case-sensitive, and common guesses.
_WRITE_INSTEAD = {
    "equals equal exact-match": "`type: exact`, or `type: json_equals` for JSON",
    "icontains includes": "`type: contains`, which ignores letter case",
    "contains-any": "`type: contains_any` with `values` and `caseSensitive: true`",
    "contains-all": "`type: contains_all` with `values` and `caseSensitive: true`",
    "icontains-any": "`type: contains_any` with `values`",
    "icontains-all": "`type: contains_all` with `values`",
    "starts-with": "`type: starts_with` with `caseSensitive: true`",
    "is-json json valid-json schema": "`type: json_schema` with your `schema`, or `schema: true`",
    "contains-json": "`type: json_schema` with `extract: json`, and a `schema` or `schema: true`",
    "word-count": "`type: word_count` with `min` or `max`",
    "levenshtein": "`type: similarity`, whose `min` is a share of the length, not a count of edits",
    "matches match pattern": "`type: regex` with `pattern`",
    "excludes contains-none": "`type: contains_any` with `values` and `not: true`",
    "max-length min-length": "`type: length` with `min` or `max`",
}
_NO_SUCH_CHECK = {
    "rouge rouge-n rouge-l rouge-s bleu gleu meteor": "No check scores the overlap of words",
    "similar similar:cosine similar:dot similar:euclidean": (
        "No check uses embeddings: `similarity` counts edited characters"
    ),
    "llm-rubric agent-rubric search-rubric g-eval factuality model-graded-closedqa "
    "model-graded-factuality answer-relevance conversation-relevance context-faithfulness "
    "context-recall context-relevance classifier moderation pi select-best": (
        "No check asks a model: `judge` gives an opinion, which never changes the verdict"
    ),
    "python javascript ruby webhook function": "A file cannot name code to run",
    "is-html is-sql is-xml contains-html contains-sql contains-xml": "No check reads that language",
}
_ELSEWHERE = {
    "cost latency": "Set a budget on the case: `maxCost`, `maxSeconds` or `maxTokens`.",
    "assert-set all-of": "All of a case's `checks` must pass. For one of several, use `any_of`.",
    "is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call tool-call-f1 "
    "trajectory:tool-used trajectory:tool-args-match trajectory:tool-sequence": (
        "Tool calls are checked by an agent case's `expected`."
    ),
}
_NEGATION = re.compile(r"^(?:does)?not")


def unknown_type(name: str, types: Collection[str]) -> str:
    """The error message for a check whose `type` is `name`."""
    folded = fold(name[:100])
    plain = _NEGATION.sub("", folded)
    negation = "" if plain == folded else ", and add `not: true`"
    # A name that is more than one slip away may well mean something else.
    nearest = next((known for known in types if edits(plain, fold(known)) <= 1), None)
    if reason := _entry(_NO_SUCH_CHECK, plain):
        hint = f"{reason}. In the Python API, any function can be a check."
    elif advice := _entry(_ELSEWHERE, plain):
        hint = advice
    elif written := _entry(_WRITE_INSTEAD, plain):
        hint = f"Write {written}{negation}."
    elif nearest:
        hint = f"Write `type: {nearest}`{negation}." if negation else f'Did you mean "{nearest}"?'
    else:
        hint = f"Use one of {sample(types, len(types))}."
    return f"unknown type {quote(name)}. {hint}"


def _entry(table: dict[str, str], folded: str) -> str | None:
    return next((text for names, text in table.items() if folded in map(fold, names.split())), None)
