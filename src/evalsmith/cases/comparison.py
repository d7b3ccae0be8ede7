"""Grade each config on the same cases, and rank them."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from evalsmith.base import Result, ResultWarning
from evalsmith.base.section import Reread
from evalsmith.cases.case import collector_paused
from evalsmith.cases.change import View
from evalsmith.cases.details import CaseDetail, case_detail, graded_trials
from evalsmith.cases.grading import CaseSet
from evalsmith.cases.outcome import Outcome
from evalsmith.cases.reading import Trials
from evalsmith.cases.summary import summarise
from evalsmith.compare.ranking import add_usage, rank_configs
from evalsmith.compare.results import PASS_RATE, Compared, ComparisonResult
from evalsmith.compare.score_table import Bootstrap, QueryTable
from evalsmith.errors import InputError
from evalsmith.text import quote, suggest


class ComparedCase(Result):
    """One case under each config, best config first."""

    id: str
    input: Any = None
    configs: dict[str, CaseDetail]


@collector_paused()
def compare_cases(
    view: View,
    of: Compared,
    cases: CaseSet,
    configs: Mapping[str, Trials],
    metric: str | None,
    settings: Bootstrap,
) -> ComparisonResult:
    """A case's score is the share of its trials that pass, or that pass one named check."""
    metric = metric or PASS_RATE
    read_once = cases._replace(read=cache(cases.read))
    tables, rates, figures, statuses, warnings = {}, {}, {}, {}, []
    for name, trials in configs.items():
        summary = summarise(view, read_once, trials)
        shares = _shares(summary.outcomes)
        if metric not in shares:
            raise InputError(f"metric: {quote(metric)} names no check. {suggest(metric, shares)}")
        tables[name] = QueryTable(
            list(shares[metric]), {metric: np.array([*shares[metric].values()])}
        )
        rates[name] = {rate: sum(each.values()) / len(each) for rate, each in shares.items()}
        figures[name], statuses[name] = summary.figures, {o.id: o.status for o in summary.outcomes}
        warnings += [
            ResultWarning(code=each.code, message=f"config {quote(name)}: {each.message}")
            for each in summary.fields["warnings"]
        ]
    result = rank_configs(tables, metric, settings, warnings, of)
    for config in result.configs:
        config.metrics = rates[config.name]
    add_usage(result, figures)
    result.reread = Reread(_compared_cases, cases, configs, statuses)
    return result


def _shares(outcomes: list[Outcome]) -> dict[str, dict[str, float]]:
    """Each rate by case. A named check has only the cases that it is on."""
    shares: dict[str, dict[str, float]] = {PASS_RATE: {}}
    for outcome in sorted(outcomes, key=lambda outcome: outcome.id):
        tally = outcome.now
        shares[PASS_RATE][outcome.id] = tally.passes / (tally.trials or 1)
        for name, named in (tally.named or {}).items():
            shares.setdefault(f"check.{name}", {})[outcome.id] = named.passes / (named.trials or 1)
    return shares


def _compared_cases(
    result: ComparisonResult,
    ids: Collection[str],
    cases: CaseSet,
    configs: Mapping[str, Trials],
    statuses: Mapping[str, Mapping[str, str]],
) -> dict[str, ComparedCase]:
    if not (wanted := statuses[result.winner].keys() & ids):
        return {}
    rubrics = {i: rubric for i, rubric in cases.rubrics().items() if i in wanted}
    graded = {each.name: graded_trials(configs[each.name], rubrics) for each in result.configs}
    return {
        i: ComparedCase(
            id=i,
            input=rubric.case.input,
            configs={
                n: case_detail(rubric, statuses[n][i], by_id[i]) for n, by_id in graded.items()
            },
        )
        for i, rubric in rubrics.items()
    }
