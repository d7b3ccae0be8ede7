"""Score a run, compare configs, and check labels."""

from collections.abc import Mapping, Sequence
from typing import Literal

from evalsmith.api.arguments import Data, PathLike, folder_of, options_of, plain
from evalsmith.base import parse
from evalsmith.compare.results import ComparisonResult
from evalsmith.files.sources import OrderBy
from evalsmith.retrieval.detail_models import LabelCheck
from evalsmith.retrieval.options import CompareOptions, Config, RetrievalOptions
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.suite.verdict import conclude


def evaluate_retrieval(
    qrels: Data,
    run: Data,
    k: Sequence[int] | None = None,
    *,
    metrics: Sequence[str] | None = None,
    min_grade: int | None = None,
    empty_queries: Literal["skip", "zero"] | None = None,
    baseline: Data = None,
    max_drop: Mapping[str, float] | None = None,
    queries: Data = None,
    chunks: Data = None,
    order_by: OrderBy | None = None,
    drop_self_hits: bool | None = None,
    judged_only: bool | None = None,
    bootstrap: Data = None,
    root: PathLike | None = None,
) -> RetrievalResult:
    """Score a run against relevance judgements and, given a `baseline`, against that run."""
    from evalsmith.retrieval.evaluation import evaluate
    from evalsmith.retrieval.loader import Loader

    options = options_of(RetrievalOptions, locals())
    return conclude(evaluate(Loader(folder_of(root)), qrels, run, baseline, queries, options))


def compare_configs(
    qrels: Data,
    configs: Sequence[Data],
    metric: str | None = None,
    k: Sequence[int] | None = None,
    bootstrap: Data = None,
    *,
    metrics: Sequence[str] | None = None,
    min_grade: int | None = None,
    empty_queries: Literal["skip", "zero"] | None = None,
    queries: Data = None,
    chunks: Data = None,
    order_by: OrderBy | None = None,
    drop_self_hits: bool | None = None,
    judged_only: bool | None = None,
    root: PathLike | None = None,
) -> ComparisonResult:
    """Rank `configs`, each `{"name": ..., "run": ...}`, and test whether the gaps are real."""
    from evalsmith.retrieval.comparison import compare
    from evalsmith.retrieval.loader import Loader

    options = options_of(CompareOptions, locals())
    contenders = parse(list[Config], plain(configs), "configs")
    return compare(Loader(folder_of(root)), qrels, contenders, queries, options)


def check_labels(labels: Data, corpus: Data, *, root: PathLike | None = None) -> LabelCheck:
    """Find quotes of evidence that are not in the documents, or are too common there."""
    from evalsmith.retrieval.evidence import label_check
    from evalsmith.retrieval.loader import Loader

    return label_check.check_labels(Loader(folder_of(root)), labels, corpus)
