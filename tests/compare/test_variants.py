"""Comparing prompts, agents and answers, from a matrix or from saved files."""

import json
import random
import sys

import numpy as np
import pytest
from provider import TOKENS_IN, TOKENS_OUT, Provider
from recorder.projects import command, edit
from scipy import stats
from server.harness import in_memory
from support import write

import evalsmith

TARGET = """import json, os, urllib.request
def answer(text, prompt, model):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    body = json.dumps({"model": model, "messages": messages}).encode()
    url, headers = os.environ["OPENAI_BASE_URL"], {"content-type": "application/json"}
    request = urllib.request.Request(url + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
PRICES = {"small": {"input": 1, "output": 2}, "large": {"input": 10, "output": 30}}
OK = [{"type": "contains", "value": "ok"}]


def prompts_suite(folder, cases, record, compare):
    write(folder / "golden.json", [{"id": n, "input": f"q{n}"} for n in range(cases)])
    files = {"golden": "golden.json", "candidate": "recorded/outputs"}
    prompts = files | {"checks": OK, "record": record}
    write(folder / "evalsmith.yaml", {"prompts": prompts, "compare": {"of": "prompts"} | compare})


def run(folder, *options):
    done = command(folder, "run", "--format", "json", *options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_the_planted_best_wins_and_costs_are_the_providers(tmp_path):
    def reply(request):
        chance = 0.95 if (request.system, request.model) == ("b", "large") else 0.4
        draw = random.Random(f"{request.system}{request.model}{request.user}").random()
        return "ok" if draw < chance else "no"

    write(tmp_path / "app.py", TARGET)
    record = {"python": "app:answer", "args": {"prompt": "z", "model": "small"}, "trials": 2}
    matrix = {"prompt": ["a", "b", "c"], "model": ["small", "large"]}
    prompts_suite(tmp_path, 40, record | {"replay": True, "prices": PRICES}, {"matrix": matrix})
    with Provider(reply) as provider:
        assert command(tmp_path, "record", env=provider.environment).returncode == 0

    result = run(tmp_path)["comparison"]

    assert (result["winner"], result["conclusive"]) == ("prompt=b,model=large", True)
    assert (result["cases"], len(result["configs"]), len(result["pairs"])) == (40, 6, 15)
    for config in result["configs"]:
        prompt, model = config["args"]["prompt"], config["args"]["model"]
        asked = sum((each.system, each.model) == (prompt, model) for each in provider.requests)
        price = TOKENS_IN * PRICES[model]["input"] + TOKENS_OUT * PRICES[model]["output"]
        assert config["cost"] * 80 == pytest.approx(asked * price / 1e6)
        assert config["tokens"] * 80 == asked * (TOKENS_IN + TOKENS_OUT)


def test_a_command_gets_the_values_and_a_stale_comparison_blocks_nothing(tmp_path):
    write(tmp_path / "say.py", "import sys\nprint(sys.argv[1])\n")
    record = {"command": [sys.executable, "say.py", "{{args.word}}"], "args": {"word": "ok"}}
    prompts_suite(tmp_path, 2, record, {"matrix": {"word": ["no", "ok/..", "x" * 50]}})
    assert command(tmp_path, "record").returncode == 0
    names = [config["name"] for config in run(tmp_path)["comparison"]["configs"]]
    assert names == ["word=ok/..", "word=#3", "word=no"]
    assert len(list((tmp_path / "recorded" / "compare").iterdir())) == 3

    edit(tmp_path / "say.py", "import sys", "import sys  # a comment")
    assert command(tmp_path, "run").returncode == 2
    assert command(tmp_path, "record", "--only", "prompts").returncode == 0

    result = run(tmp_path)
    assert (result["passed"], "comparison" in result) == (True, False)
    assert [warning["code"] for warning in result["warnings"]] == ["stale_comparison"]
    assert command(tmp_path, "run", "--only", "compare").returncode == 2


def outputs(passes, **figures):
    """Four trials a case, of which this many pass."""
    return [
        {"id": case, "output": "ok" if trial < passing else "no", **figures}
        for case, passing in enumerate(passes)
        for trial in range(4)
    ]


def compare(runs, cases=None, **options):
    cases = cases or [{"id": n, "checks": OK} for n in range(len(next(iter(runs.values()))) // 4)]
    configs = [{"name": name, "run": rows} for name, rows in runs.items()]
    return evalsmith.compare_configs(cases=cases, configs=configs, of="prompts", **options)


def test_cases_are_the_unit_of_the_test():
    a, b = [4, 3, 4, 2, 4, 1, 4, 3, 2, 4], [1, 3, 2, 3, 0, 1, 2, 2, 0, 3]
    result = compare({"a": outputs(a), "b": outputs(b)})
    exact = stats.permutation_test(
        (np.subtract(a, b),), np.mean, permutation_type="samples", n_resamples=np.inf
    )
    assert result.p_value == pytest.approx(exact.pvalue)
    assert [config.interval.mean for config in result.configs] == [31 / 40, 17 / 40]


def test_a_config_is_marked_only_if_another_is_better_cheaper_and_faster():
    runs = {
        "best": outputs([4, 4], cost=0.5, seconds=2),
        "cheap": outputs([2, 2], cost=0.1, seconds=3),
        "quick": outputs([2, 1], cost=0.9, seconds=1),
        "poor": outputs([1, 1], cost=0.6, seconds=2.5),
        "unpriced": outputs([0, 0], seconds=9),
    }
    runs["best"][0]["seconds"] = 10
    configs = compare(runs).configs
    assert [config.beaten_by for config in configs] == [None, None, None, ["best"], None]
    assert (configs[0].median_seconds, configs[0].p95_seconds) == (2, pytest.approx(7.2))


def test_a_named_check_ranks_on_the_cases_that_have_it():
    short = {"type": "length", "max": 2, "name": "Short"}
    cases = [{"id": "a", "checks": [*OK, short]}, {"id": "b", "checks": OK}]
    runs = {"wordy": {"a": "ok then", "b": "ok"}, "terse": {"a": "no", "b": "no"}}
    assert compare(runs, cases).winner == "wordy"
    result = compare(runs, cases, metric="check.short")
    assert (result.winner, result.cases) == ("terse", 1)
    assert result.configs[1].metrics == {"pass_rate": 0.5, "check.short": 0}
    shown = result.details(["a"])["a"].configs
    assert {name: each.trials[0].answer for name, each in shown.items()} == {
        "terse": "no",
        "wordy": "ok then",
    }
    with pytest.raises(evalsmith.InputError, match=r"check\.short"):
        compare(runs, cases, metric="check.shrot")


def test_a_case_that_a_config_lacks_fails_there():
    result = compare({"whole": outputs([2, 2]), "part": outputs([3])})
    assert [(c.name, c.interval.mean) for c in result.configs] == [("whole", 0.5), ("part", 0.375)]


def test_saved_traces_compare_alike_through_every_interface(tmp_path):
    write(tmp_path / "cases.json", [{"id": n, "expected": [{"tool": "a"}]} for n in range(8)])
    for name, tool in (("good", "a"), ("bad", "b")):
        write(tmp_path / f"{name}.json", [{"id": n, "trace": [{"tool": tool}]} for n in range(8)])
    files = "cases.json", "bad.json", "good.json"
    printed = command(tmp_path, "compare", "--of", "agent", *files, "-f", "json")
    by_command = json.loads(printed.stdout)["comparison"]
    configs = [{"name": name, "run": f"{name}.json"} for name in ("bad", "good")]
    by_api = evalsmith.compare_configs(cases=files[0], configs=configs, of="agent", root=tmp_path)
    with in_memory(tmp_path) as session:
        paths = [{"name": config["name"], "runPath": config["run"]} for config in configs]
        by_server = session.ok("compare_configs", of="agent", casesPath=files[0], configs=paths)
        ruled = session.ok(
            "compare_configs",
            of="agent",
            casesPath=files[0],
            configs=paths,
            rules={"forbiddenTools": ["a"]},
        )
    assert by_command == by_api.model_dump(mode="json") == by_server
    assert by_command["summary"].startswith("good wins on pass_rate (1.0000)")
    assert ruled["configs"][0]["interval"]["mean"] == 0


def test_a_matrix_on_the_rag_starter_compares_answers_and_retrieval(tmp_path):
    command(tmp_path, "init", "--kind", "rag")
    edit(tmp_path / "search.py", "def ask(query: str)", "def ask(query: str, width: int = 999)")
    cut = "passages = [p | {'text': p['text'][:width]} for p in retrieve(query)]"
    edit(tmp_path / "search.py", "passages = retrieve(query)", cut)
    suite = (tmp_path / "evalsmith.yaml").read_text()
    for of, metric in (("answers", "pass_rate"), ("retrieval", "evidence_recall@4000c")):
        section = f"compare: {{of: {of}, matrix: {{width: [20, 500]}}}}\n"
        write(tmp_path / "evalsmith.yaml", suite + section)
        assert command(tmp_path, "record").returncode == 0
        result = run(tmp_path)["comparison"]
        best, worst = result["configs"]
        assert (result["metric"], best["name"], best["interval"]["mean"]) == (
            metric,
            "width=500",
            1,
        )
        assert worst["interval"]["mean"] < 1
        assert best["medianSeconds"] >= 0


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"of": "agent", "configs": []}, "needs `cases`"),
        ({"of": "prompts", "metric": "ndcg@10"}, "Use pass_rate or check.NAME"),
        ({"of": "prompts", "k": [5]}, "`k` does not apply"),
        ({"of": "prompts", "matrix": {"a": [1]}}, "two or more"),
        ({"of": "prompts", "matrix": {"a": []}}, "matrix"),
        ({"of": "prompts", "matrix": {n: [*range(10)] for n in "abcdefghi"}}, "1,000,000,000"),
    ],
)
def test_a_comparison_that_cannot_work_is_refused(tmp_path, section, cause):
    prompts_suite(tmp_path, 1, {"python": "app:answer"}, section)
    done = command(tmp_path, "run")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
