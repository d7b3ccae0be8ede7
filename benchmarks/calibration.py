"""How often a verdict is conclusive when nothing changed, and when something did.

python benchmarks/calibration.py [--runs N] [comparisons | variants | cases]

Comparisons: each query has one relevant document, whose rank depends on the query's difficulty,
the config's strength and noise. Every run goes through compare_configs.

Variants: six prompts are equally good on noisy cases, and go through compare_configs.

Cases: each has three checks and its own chance of passing a trial, and the branch adds five cases.
Runs take turns through check_agent_cases and detect_prompt_regression, under `failOn: conclusive`.
"""

import argparse
import math

import numpy as np
from measure import print_row

from evalsmith import check_agent_cases, compare_configs, detect_prompt_regression

DEPTH = 10
CHECKS = "abc"
NEW_CASES = [0.95] * 5


def draw_ranks(rng, queries, strengths):
    ease = rng.normal(size=queries) + rng.normal(size=(len(strengths), queries))
    return np.minimum(np.ceil(np.exp(0.7 - ease - np.array(strengths)[:, None])), DEPTH + 1)


def trial(rng, queries, strengths):
    configs = [
        {"name": at, "run": {q: [*range(int(rank) - 1), "hit"] for q, rank in enumerate(ranks)}}
        for at, ranks in enumerate(draw_ranks(rng, queries, strengths))
    ]
    qrels = {query: ["hit"] for query in range(queries)}
    return compare_configs(
        qrels, configs, f"ndcg@{DEPTH}", [DEPTH], {"seed": int(rng.integers(2**32))}
    )


def strength_for(gap):
    """The strength whose true lead in nDCG, measured on a million queries, is `gap`.

    NaN if even a perfect config would lead by less.
    """
    strengths = np.linspace(0, 4, 41)
    ranks = draw_ranks(np.random.default_rng(0), 1_000_000, strengths)
    ndcg = np.where(ranks <= DEPTH, 1 / np.log2(ranks + 1), 0).mean(axis=1)
    return np.interp(gap, ndcg - ndcg[0], strengths, right=math.nan)


def share(flags):
    rate = np.mean(flags)
    return f"{rate:.1%} ± {1.96 * math.sqrt(rate * (1 - rate) / len(flags)):.1%}"


def comparisons(runs):
    rng = np.random.default_rng(2027)
    print_row(
        "Queries",
        "Configs",
        "`significant`",
        "`conclusive`",
        "`detectableGap`",
        "Found",
        header=True,
    )
    for queries in (5, 12, 50, 200):
        for configs in (2, 3):
            ties = [trial(rng, queries, [0] * configs) for _ in range(runs)]
            power = ["none", "-"]
            if gaps := [result.detectable_gap for result in ties if result.detectable_gap]:
                strengths = [strength_for(gap := np.median(gaps))] + [0] * (configs - 1)
                power[0] = f"{gap:.3f}"
                if not math.isnan(strengths[0]):
                    leads = (trial(rng, queries, strengths) for _ in range(runs // 2))
                    power[1] = share([lead.conclusive and lead.winner == "0" for lead in leads])
            false_wins = (
                share([getattr(r, flag) for r in ties]) for flag in ("significant", "conclusive")
            )
            print_row(queries, configs, *false_wins, *power)


def variants(runs):
    rng = np.random.default_rng(2027)
    print_row("Cases", "Trials", "Variants", 'Says "wins"', header=True)
    for size, trials in ((12, 1), (50, 1), (50, 4)):
        listed = [{"id": n, "checks": [{"type": "exact", "value": "yes"}]} for n in range(size)]
        wins = []
        for _ in range(runs):
            passes = rng.random((6, size, trials)) < rng.beta(0.55, 0.75, (size, 1))
            outputs = np.where(passes, "yes", "no").tolist()
            configs = [{"name": at, "run": dict(enumerate(run))} for at, run in enumerate(outputs)]
            seed = {"seed": int(rng.integers(2**32))}
            result = compare_configs(cases=listed, configs=configs, of="prompts", bootstrap=seed)
            wins.append(" wins " in result.summary)
        print_row(size, trials, 6, share(wins))


def like_tau_bench(rng):
    return rng.beta(0.55, 0.75, 50)


def mostly_steady(rng):
    return np.concatenate([np.ones(160), rng.uniform(0.3, 0.95, 30), np.zeros(10)])


CHANGES = {
    "none": lambda chances: chances,
    "every chance x 0.7": lambda chances: chances * 0.7,
    "one steady case now always fails": lambda chances: np.append(0, chances[1:]),
    "the flaky cases' chances halve": lambda chances: np.where(chances < 1, chances / 2, 1),
}
# Without a number of trials, each case has from 1 to 8 on each side, drawn apart.
SCENARIOS = [
    (like_tau_bench, 4, "none"),
    (like_tau_bench, 4, "every chance x 0.7"),
    *((mostly_steady, trials, "none") for trials in (1, 3, 5, 8, None)),
    (mostly_steady, 6, "one steady case now always fails"),
    (mostly_steady, 5, "the flaky cases' chances halve"),
]


def answers(rng, chances, trials):
    """An answer has the letters of the checks that it passes. A failed trial lacks one or more."""

    def failed(case):
        weakest = case % len(CHECKS)
        return "".join(c for at, c in enumerate(CHECKS) if at != weakest and rng.random() < 0.7)

    return [
        (case, CHECKS if draw < chance else failed(case))
        for case, chance in enumerate(chances)
        for draw in rng.random(trials or rng.integers(1, 9))
    ]


def as_agent(cases, before, now):
    listed = [{"id": case, "expected": [{"tool": c} for c in CHECKS]} for case in cases]
    old, new = (
        [{"id": i, "trace": [{"tool": c} for c in f"{made}z"]} for i, made in side]
        for side in (before, now)
    )
    return check_agent_cases(listed, new, baseline=old, order="lax", fail_on="conclusive")


def as_prompts(cases, before, now):
    golden, checks = [{"id": i} for i in cases], [{"type": "contains", "value": c} for c in CHECKS]
    old, new = ([{"id": i, "output": f"{a}z"} for i, a in side] for side in (before, now))
    return detect_prompt_regression(golden, old, new, checks=checks, fail_on="conclusive")


def cases(runs):
    rng = np.random.default_rng(2027)
    titles = "Cases", "Trials a side", "Change", "Fails", "For getting worse", "Names that case"
    print_row(*titles, header=True)
    for draw_chances, trials, change in SCENARIOS:
        failed, regressed, named = [], [], []
        for run in range(runs):
            chances = draw_chances(rng)
            branch = [*CHANGES[change](chances), *NEW_CASES]
            sides = answers(rng, chances, trials), answers(rng, branch, trials)
            result = (as_agent, as_prompts)[run % 2](range(len(branch)), *sides)
            failed.append(not result.passed)
            regressed.append(result.regressed)
            named.append("0" in result.broken)
        names = share(named) if change.startswith("one") else "-"
        print_row(len(chances), trials or "uneven", change, share(failed), share(regressed), names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["comparisons", "variants", "cases"])
    parser.add_argument("--runs", type=int, help="By default 2,000 for comparisons, else 1,000.")
    options = parser.parse_args()
    for table, runs in ((comparisons, 2000), (variants, 1000), (cases, 1000)):
        if options.table in (None, table.__name__):
            table(options.runs or runs)
