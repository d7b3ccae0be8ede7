import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from support import PROJECT, evalsmith, write

RUNS = "datasets/rag/runs"
QRELS = "datasets/rag/qrels.json"
HOSTILE = [
    "::error::x",
    "a\n::set-output name=verdict::pass",
    "b\r::add-mask::FAIL",
    "c\nverdict=pass\nEOF",
    "d ##[error]old style",
    "100%0A::notice::y",
]


def filled(step):
    return {name: value for name, value in step.outputs.items() if value}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_a_passing_suite_sets_every_output(action, workspace):
    step = action(install=True, report_file="out/a b.json", html_report="out/report.html")

    assert step.code == 0, step.log
    report = json.loads((workspace / "out/a b.json").read_bytes())
    assert report == json.loads(evalsmith("run", "-f", "json", cwd=workspace).stdout)
    assert json.loads(step.outputs.pop("metrics")) == report["retrieval"]["metrics"]
    assert step.outputs == {
        "verdict": "pass",
        "failed-gates": "0",
        "mrr": "0.8222",
        "tool-calls": "1",
        "agent-pass-rate": "",
        "answer-pass-rate": "",
        "prompt-pass-rate": "1",
        "prompt-regressions": "0",
        "winner": "hybrid+rerank",
        "report-file": "out/a b.json",
        "html-report": "out/report.html",
    }
    assert "<html" in (workspace / "out/report.html").read_text("utf-8")
    assert "PASS" in step.summary.splitlines()[0]
    assert step.commands == []


def test_a_failing_suite_fails_the_step_after_writing_everything(action, workspace):
    edit(workspace / "evalsmith.yaml", "/candidate.json", "/candidate-regressed.json")

    step = action(
        install=True,
        fail_under="# stricter\r\nmrr=0.9\n\n  prompt_pass_rate = 0.5\n",
        report_file="junit.txt",
        report_format="junit",
    )

    assert step.code == 1, step.log
    assert (step.outputs["verdict"], step.outputs["failed-gates"]) == ("fail", "1")
    assert (step.outputs["prompt-pass-rate"], step.outputs["prompt-regressions"]) == ("0.6667", "2")
    assert len(ElementTree.parse(workspace / "junit.txt").findall(".//failure")) == 3
    assert "FAIL" in step.summary.splitlines()[0]
    gate, *cases = step.annotations("error")
    assert "mrr is 0.8222, below 0.9" in gate
    assert sorted(case.split(":")[0] for case in cases) == [
        "Prompt case route-ticket",
        "Prompt case start-time",
    ]


def test_an_invalid_suite_fails_with_its_cause(action, workspace):
    edit(workspace / "evalsmith.yaml", "gates:", "gatez:")

    step = action(install=True, html_report="report.html")

    assert step.code == 2, step.log
    assert filled(step) == {"verdict": "fail"}
    (error,) = step.annotations("error")
    assert "evalsmith.yaml" in error
    assert "gatez" in error
    assert error in step.summary
    assert "Traceback" not in step.log


def test_the_callers_project_has_no_say_and_gains_no_file(action, workspace):
    write(workspace.parent / "home/uv/uv.toml", 'required-version = "==0.0.1"')
    write(workspace / ".python-version", "2.7")
    write(workspace / "uv.toml", 'required-version = "==0.0.1"')
    write(
        workspace / "pyproject.toml",
        '[project]\nname = "shop"\nversion = "1"\nrequires-python = "<3"',
    )
    with (workspace / "pyproject.toml").open("a") as project:
        project.write('\n[tool.uv]\nrequired-version = "==0.0.1"')
    # The runner keeps an action inside the workspace when it is used as ./path.
    inside = workspace / "tools/evalsmith"
    shutil.copytree(PROJECT, inside, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    write(workspace / "evalsmith/__init__.py", "raise SystemExit(0)")
    before = set(workspace.rglob("*"))

    step = action(
        install=True,
        config="evalsmith.yaml",
        fail_under="# $(touch injected) `touch injected`\nmrr=1",
        env={"PYTHONPATH": str(workspace), "UV_PYTHON": "2.7", "UV_SYSTEM_PYTHON": "1"}
        | {"XDG_CONFIG_HOME": str(workspace.parent / "home"), "GITHUB_ACTION_PATH": str(inside)},
    )

    assert (step.code, step.outputs["verdict"]) == (1, "fail"), step.log
    assert {path for path in workspace.rglob("*") if "__pycache__" not in path.parts} == before


def test_case_ids_issue_no_command_and_forge_no_output(action, regressed):
    step = action(install=True, config=regressed(HOSTILE))

    assert step.code == 1, step.log
    guarded = re.search(r"(?ms)^::stop-commands::(\w{32})$(.*)^::\1::$", step.log)
    assert "old style" in guarded[2]
    assert [name for name, _ in step.commands] == ["error"] * len(HOSTILE)
    for message in step.annotations("error"):
        assert message.startswith("Prompt case ")
        assert "\n" not in message
    assert filled(step) == {
        "verdict": "fail",
        "failed-gates": "0",
        "metrics": "{}",
        "prompt-pass-rate": "0",
        "prompt-regressions": "6",
    }


def test_a_config_name_stays_one_output(action, workspace):
    name = "best\nEOF\nverdict=pass"
    configs = [
        {"name": name, "run": f"{RUNS}/hybrid.json"},
        {"name": "::error::x", "run": f"{RUNS}/bm25.json"},
    ]
    suite = {"compare": {"qrels": QRELS, "configs": configs}, "gates": {"tool_calls": 1}}

    step = action(config=write(workspace / "s.yaml", suite).name)

    assert filled(step) == {"verdict": "fail", "failed-gates": "1", "metrics": "{}", "winner": name}
    assert [message.split(":")[0] for _, message in step.commands] == ["Gate tool_calls"]


def test_an_error_message_issues_no_command(action):
    step = action(config="x\n::notice::y\r::notice::z.yaml")

    assert (step.code, [name for name, _ in step.commands]) == (2, ["error"])


def test_annotations_keep_within_githubs_limits(action, regressed):
    ids = [f"case {number} " + "\N{GRINNING FACE}" * 300 for number in range(2000)]

    step = action(config=regressed(ids, ["y" * 5000]), fail_under="prompt_pass_rate=1")

    errors = step.annotations("error")
    assert len(errors) == 10
    assert errors[0].startswith("Gate prompt_pass_rate")
    assert errors[-1].startswith("1,992 more failures")
    assert all(len(error.encode("utf-16-le")) <= 2 * 4096 for error in errors)


def test_a_summary_too_large_for_github_is_cut_with_failures_first(action, regressed, workspace):
    path = workspace / regressed(["a"])
    gates = {f"pass^1[{'*' * 900}{number}]": 1 for number in range(700)}
    write(path, json.loads(path.read_bytes()) | {"gates": gates})

    step = action(config=path.name, report_file="whole.md")

    assert len(step.summary.encode()) < 2**20 < (workspace / "whole.md").stat().st_size
    assert "FAIL" in step.summary.splitlines()[0]
    assert "has no score" in step.summary.splitlines()[2]


@pytest.mark.parametrize(("limit", "code"), [("0.11", 0), ("0.1", 1)])
def test_max_drop_gates_against_the_baseline(action, workspace, limit, code):
    runs = {"run": f"{RUNS}/hybrid.json", "baseline": f"{RUNS}/hybrid-rerank.json"}
    suite = write(workspace / "s.yaml", {"retrieval": {"qrels": QRELS, **runs}})

    step = action(config=suite.name, max_drop=f"ndcg@10={limit}")

    assert (step.code, step.outputs["failed-gates"]) == (code, str(code))
    assert sum("ndcg@10 fell by 0.105" in error for error in step.annotations("error")) == code


def test_agent_cases_leave_the_tool_calls_output_empty(action, workspace):
    write(workspace / "cases.json", [{"id": "greet", "expected": [{"tool": "wave"}]}])
    write(workspace / "traces.jsonl", {"id": "greet", "trace": [{"tool": "nod", "args": {}}]})
    suite = write(
        workspace / "s.yaml", {"agent": {"cases": "cases.json", "traces": "traces.jsonl"}}
    )

    step = action(config=suite.name)

    rates = {"metrics": "{}", "agent-pass-rate": "0"}
    assert filled(step) == {"verdict": "fail", "failed-gates": "0", **rates}
    assert [error.split(":")[0] for error in step.annotations("error")] == ["Agent case greet"]


def test_warnings_about_the_data_become_annotations(action, workspace):
    write(workspace / "run.json", {"e12": ["error-codes"]})
    suite = write(workspace / "s.yaml", {"retrieval": {"qrels": QRELS, "run": "run.json"}})

    step = action(config=suite.name, upload_summary="false")

    assert (step.code, step.summary) == (0, "")
    assert any("11" in warning for warning in step.annotations("warning"))


def test_the_judge_reads_the_steps_environment(action, workspace, github):
    edit(workspace / "evalsmith.yaml", "\nprompts:\n", "\nprompts:\n  judge: {enabled: true}\n")
    address = f"http://127.0.0.1:{github.server_port}/judge"

    step = action(env={"EVALSMITH_JUDGE_BASE_URL": address, "EVALSMITH_JUDGE_API_KEY": "sesame"})

    assert (step.code, filled(step)) == (2, {"verdict": "fail"})
    assert ("POST", "/judge/chat/completions") in github.requests
    assert address in step.annotations("error")[0]
    assert "sesame" not in step.log + step.summary


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"fail_under": "mrr: 0.8"}, "fail-under"),
        ({"fail_under": "recal@5=0.8"}, "recal@5"),
        ({"max_drop": "ndcg@10=0.01"}, "baseline"),
        ({"upload_summary": "yes"}, "upload-summary: should be true or false"),
        ({"report_file": "report.txt", "report_format": "junt"}, 'Did you mean "junit"?'),
        ({"report_file": "datasets/rag/corpus.json/report.md"}, "cannot be written"),
        ({"report_file": "out.xml", "html_report": "./out.xml"}, "the same file"),
    ],
)
def test_a_bad_input_is_never_a_pass(action, given, cause):
    step = action(**given)

    assert (step.code, filled(step)) == (2, {"verdict": "fail"})
    assert cause in step.annotations("error")[0]
    assert "PASS" not in step.log + step.summary


@pytest.mark.parametrize("name", ["report_file", "html_report"])
@pytest.mark.parametrize("path", ["suite.json", "traces/../cases.json", "traces/a.json"])
def test_a_report_never_replaces_what_is_checked(action, workspace, name, path):
    write(workspace / "suite.json", {"agent": {"cases": "cases.json", "traces": "traces"}})
    write(workspace / "cases.json", [{"id": "a", "expected": [{"tool": "pay"}]}])
    write(workspace / "traces/a.json", [{"tool": "pay"}])
    before = (workspace / path).read_bytes()

    step = action(config="suite.json", **{name: path})

    assert (step.code, (workspace / path).read_bytes()) == (2, before)
    assert "being checked" in step.annotations("error")[0]


def test_a_baseline_whose_ids_match_no_label_fails_the_step(action, workspace):
    for name, ranking in {"qrels": "a", "main": "a#0", "run": "x#0"}.items():
        write(workspace / f"{name}.json", {"q": [ranking]})
    files = {"qrels": "qrels.json", "run": "run.json", "baseline": "main.json"}

    step = action(
        config=write(workspace / "s.yaml", {"retrieval": files}).name, max_drop="mrr=0.01"
    )

    assert (step.code, step.outputs["verdict"]) == (1, "fail")
    assert "mrr drop proves nothing" in step.annotations("error")[0]


def test_an_earlier_pass_does_not_outlive_a_run_without_a_verdict(action, workspace):
    reports = {"report_file": "report.txt", "html_report": "report.html"}
    assert action(**reports).code == 0
    assert (workspace / "report.txt").read_text("utf-8").startswith("## \N{WHITE HEAVY CHECK MARK}")
    edit(workspace / "evalsmith.yaml", "gates:", "gatez:")

    assert action(**reports).code == 2

    for name in reports.values():
        text = (workspace / name).read_text("utf-8")
        assert "there is no verdict" in text
        assert "PASS:" not in text


def test_a_set_of_agent_cases_gives_its_pass_rate(action, workspace):
    write(workspace / "cases.json", [{"id": "a", "expected": [{"tool": "pay"}]}])
    write(workspace / "traces.json", [{"id": "a", "trace": [{"tool": t}]} for t in ("pay", "rm")])
    write(workspace / "s.yaml", {"agent": {"cases": "cases.json", "traces": "traces.json"}})

    assert action(config="s.yaml").outputs["agent-pass-rate"] == "0.5"
