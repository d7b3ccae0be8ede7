"""A planted regression fails its drop limit however an input is then damaged."""

import itertools
import json
import random
import shutil

import pytest
from support import DATA, needs_data, write

from evalsmith import InputError, evaluate_retrieval, generate_report

QUERIES, DEPTH = 30, 10


def scenario(seed, kind):
    """Labels, main's run and a worse one. Lists hold ids or, for evidence, passages."""
    rng = random.Random(seed)

    def new_hit():
        number = rng.randrange(10**7)
        words = " ".join(f"{rng.getrandbits(20):x}" for _ in range(8))
        return {"numbers": str(number), "names": f"doc-{number:x}"}.get(kind, f"Note {words}.")

    labels, main, worse = {}, {}, {}
    for query in (f"q{n}" for n in range(QUERIES)):
        relevant, misses = new_hit(), [new_hit() for _ in range(DEPTH - 1)]
        rank = rng.choice([0, 0, 0, 1, 2])
        fall = rng.choice([0, 0, 2, 5])
        labels[query] = [relevant]
        main[query] = [*misses[:rank], relevant, *misses[rank:]]
        worse[query] = [*misses[: rank + fall], relevant, *misses[rank + fall :]]
    return {"qrels": labels, "baseline": main, "run": worse}


def on_most(change):
    """Applies `change` to the lists of three queries in four."""
    return lambda lists, rng: {
        q: change(hits) if rng.random() < 0.75 else hits for q, hits in lists.items()
    }


def on_all(change):
    return lambda lists, _: {query: change(hits) for query, hits in lists.items()}


def each(change):
    return lambda hits: [change(hit) for hit in hits]


def drop_most_hits(lists, rng):
    kept = {query: [hit for hit in hits if rng.random() < 0.25] for query, hits in lists.items()}
    return {query: hits for query, hits in kept.items() if hits}


CHANGES = {
    "empty lists": lambda hits: [],
    "empty values": each(lambda hit: ""),
    "upper case": each(str.upper),
    "floats": each(lambda hit: f"{hit}.0"),
    "padding": each(lambda hit: f" {hit}"),
    "chunk ids": each(lambda hit: f"{hit}#0"),
    "other ids": each(lambda hit: f"urn:{sum(hit.encode())}:{hit[-4:].strip()}"),
    "wrapped values": each(lambda hit: {"value": hit}),
    "wrapped lists": lambda hits: {"found": hits},
    "misspelt key": each(lambda hit: {"idd": hit, "txet": hit}),
    "reversed": lambda hits: hits[::-1],
    "top one only": lambda hits: hits[:1],
    "failures": lambda hits: {"error": "TimeoutError"},
}
DAMAGE = {
    **{name: on_all(change) for name, change in CHANGES.items()},
    **{f"{name}, mostly": on_most(change) for name, change in CHANGES.items()},
    "most queries dropped": lambda lists, rng: dict(rng.sample(sorted(lists.items()), 6)),
    "most hits dropped": drop_most_hits,
    "query ids in upper case": lambda lists, rng: {
        query.upper() if rng.random() < 0.8 else query: hits for query, hits in lists.items()
    },
}
# These look just like honest data: labels that were edited, and a main that returned fewer hits.
UNDETECTABLE = {
    ("qrels", "most queries dropped"),
    ("qrels", "other ids, mostly"),
    ("baseline", "most hits dropped"),
}


def passes(data, kind, limit):
    labels = data["qrels"]
    if kind == "evidence":
        labels = [{"id": query, "evidence": quotes} for query, quotes in labels.items()]
    try:
        result = evaluate_retrieval(labels, data["run"], baseline=data["baseline"], max_drop=limit)
    except InputError:
        return False
    return generate_report(result).passed


@pytest.mark.parametrize("kind", ["numbers", "names", "evidence"])
@pytest.mark.parametrize("seed", range(2))
def test_a_planted_regression_never_passes(seed, kind):
    data, limit = scenario(seed, kind), {"mrr": 0.02}
    assert passes(data | {"run": data["baseline"]}, kind, limit)
    assert not passes(data, kind, limit)
    slipped = [
        (victim, name)
        for victim, (name, damage) in itertools.product(data, DAMAGE.items())
        if (victim, name) not in UNDETECTABLE
        # A digit after a quote makes it another quote, which is a replaced label too.
        and (kind, victim, name) not in {("evidence", "qrels", n) for n in ("floats", "chunk ids")}
        and passes(data | {victim: damage(data[victim], random.Random(seed))}, kind, limit)
    ]
    assert slipped == []


@pytest.mark.parametrize("kind", ["names", "evidence"])
@pytest.mark.parametrize("added", [5, 100])
def test_new_queries_that_do_well_hide_nothing_and_a_few_fail_nothing(kind, added):
    data = scenario(0, kind)
    new = {f"new{n}": [f"A new hit, number {n}."] for n in range(added)}
    grown = data | {"qrels": data["qrels"] | new}
    assert not passes(grown | {"run": data["run"] | new}, kind, {"mrr": 0.02})
    assert passes(grown | {"run": data["baseline"] | new}, kind, {"mrr": 0.02}) == (added == 5)


@pytest.mark.parametrize("kind", ["numbers", "evidence"])
def test_honest_changes_pass(kind):
    data = scenario(3, kind)
    main, worse = data["baseline"], data["run"]
    others = scenario(4, kind)["run"]
    for baseline in (
        worse,
        {query: hits[:3] for query, hits in main.items()},
        {query: hits[: 1 + len(query) % 2 * 2] for query, hits in main.items()},
        main | {query: others[query] for query in list(main)[:24]},
    ):
        assert passes(data | {"run": main, "baseline": baseline}, kind, {"mrr": 0.02})


def blockers(result):
    assert generate_report(result).passed == (not any(w.blocking for w in result.warnings))
    return [warning.code for warning in result.warnings if warning.blocking]


def test_a_baseline_is_read_with_its_own_chunks(tmp_path):
    qrels, limit = {"p": ["a"], "q": ["b"], "r": ["c"]}, {"mrr": 0.01}
    main = write(tmp_path / "main.json", {"p": ["old-a"], "q": ["old-b"], "r": ["same-c"]})
    old = {"map": write(tmp_path / "old.json", {"old-a": "a", "old-b": "b", "same-c": "c"})}
    new = {"map": write(tmp_path / "new.json", {"new-a": "a", "new-x": "x", "same-c": "c"})}
    run = {"p": ["new-a"], "q": ["new-x"], "r": ["same-c"]}
    through_new = evaluate_retrieval(qrels, run, baseline=main, chunks=new, max_drop=limit)
    assert blockers(through_new)[0] == "unmapped_chunks"
    assert blockers(evaluate_retrieval(qrels, run, baseline=main, chunks=new)) == []
    for given in ({"path": main}, {"data": json.loads(main.read_text())}):
        own = evaluate_retrieval(
            qrels, run, baseline=given | {"chunks": old}, chunks=new, max_drop=limit
        )
        assert (own.change[0].baseline, own.warnings, own.passed) == (1, [], False)


@pytest.mark.parametrize(
    ("code", "grades", "baseline", "run", "metric"),
    [
        ("ties", {"a": 1}, dict.fromkeys("axyz", 0.0), ["x", "a", "y", "z"], "mrr"),
        ("uneven_judging", {"a": 1, "z": 0}, ["unjudged", "a"], ["z", "a"], "mrr"),
        ("repeats_removed", {"a": 1}, ["x", "a", "y"], ["x", "x", "x", "a"], "recall@3"),
        ("reversed_list", {"a": 1}, ["x", "y", "a"], ["y", "a", "x"], "mrr"),
    ],
)
def test_a_drop_that_shows_when_the_runs_are_read_fairly_stops_the_pass(
    code, grades, baseline, run, metric
):
    qrels, baseline, run = (dict.fromkeys("pqr", each) for each in (grades, baseline, run))
    result = evaluate_retrieval(qrels, run, baseline=baseline, max_drop={metric: 0.01})
    assert result.change[0].delta.mean >= 0
    assert code in blockers(result)


def test_warnings_that_could_hide_a_regression_stop_a_minimum_too(tmp_path):
    qrels = {query: ["a"] for query in "pqr"}
    rows = "".join(f"{query},x,1,0\n{query},y,2,0\n{query},a,3,0\n" for query in qrels)
    tied = write(tmp_path / "run.csv", "qid,docno,rank,score\n" + rows)
    for run, options in [
        (tied, {}),
        ({query: ["x", "a"] for query in qrels}, {"judged_only": True}),
    ]:
        result = evaluate_retrieval(qrels, run, **options)
        assert generate_report(result).passed
        assert not generate_report(result, gates={"mrr": 0.1}).passed
    assert generate_report(
        evaluate_retrieval(qrels, tied, order_by="position"), gates={"mrr": 0.1}
    ).passed


def test_a_gate_on_a_tag_needs_the_tags_of_every_query():
    qrels = {"p": ["a"], "q": ["a"]}
    given = {"baseline": dict(qrels), "queries": [{"id": "p", "tags": ["billing"]}]}
    assert blockers(evaluate_retrieval(qrels, dict(qrels), max_drop={"mrr": 0}, **given)) == []
    result = evaluate_retrieval(qrels, dict(qrels), max_drop={"mrr[billing]": 0}, **given)
    assert blockers(result) == ["missing_query_texts"]


@needs_data
def test_no_real_trec_run_is_doubted_as_a_baseline(tmp_path):
    folder = DATA / "retrieval" / "robust03"
    qrels, runs = folder / "qrels.txt.gz", sorted(folder.glob("input.*"))
    for baseline in runs:
        limits = {"ndcg@10": 0.02, "map": 0.02}
        run = shutil.copy(folder / "input.pircRBa1.gz", tmp_path)
        result = evaluate_retrieval(qrels, run, baseline=baseline, max_drop=limits)
        assert not any(warning.blocking for warning in result.warnings), baseline


@needs_data
def test_a_clear_gain_passes_although_its_baseline_is_less_judged():
    qrels, run, baseline = (
        DATA / "retrieval" / "lecard" / f"{n}.json" for n in ("qrels", "combined", "lm")
    )
    result = evaluate_retrieval(qrels, run, baseline=baseline, max_drop={"ndcg@10": 0.02})
    assert (result.passed, [warning.code for warning in result.warnings]) == (
        True,
        ["uneven_judging"],
    )
