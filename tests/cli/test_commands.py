"""The installed command: its arguments, streams and exit codes."""

import json
import subprocess
import sys

import pytest
from support import EXAMPLES, evalsmith, write

import evalsmith as package

RAG, AGENT, PROMPTS = (EXAMPLES / "datasets" / name for name in ("rag", "agent", "prompts"))
SUITE = EXAMPLES / "evalsmith.yaml"


def report_of(*arguments, **options):
    done = evalsmith(*arguments, "--format", "json", **options)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["passed"] else 1)
    return report


def test_version_and_the_public_names():
    assert evalsmith("--version").stdout == f"{package.__version__}\n"
    assert all(hasattr(package, name) for name in package.__all__)


def test_the_default_suite_and_the_bundled_example_are_the_api_s(tmp_path):
    expected = json.loads(package.run_suite(format="json", root=EXAMPLES).report)
    assert report_of("run", cwd=EXAMPLES) == report_of("run", "--example", cwd=tmp_path) == expected


def test_several_reports_in_new_folders(tmp_path):
    paths = [
        tmp_path / "new" / "deep" / f"r.{kind}" for kind in ("md", "JSON", "xml", "html", "csv")
    ]
    done = evalsmith("run", SUITE, "--fail-under", "mrr=1", *(f"--report={p}" for p in paths))
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("FAIL")
    assert sorted(paths) == sorted(paths[0].parent.iterdir())
    assert json.loads(paths[1].read_text())["passed"] is False


def test_a_report_format_overrides_the_name(tmp_path):
    evalsmith("run", SUITE, "-r", tmp_path / "out.md", "--report-format", "junit")
    assert "<testsuites" in (tmp_path / "out.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "evalsmith init"),
        (["run", "gone.yaml"], "gone.yaml: no such file"),
        (["run", "\x1b[2Jgone"], r"\x1b[2Jgone"),
        (["run", SUITE, "--fail-under", "mrr"], "METRIC=VALUE"),
        (["run", SUITE, "--fail-under", ""], "METRIC=VALUE"),
        (["run", SUITE, "--fail-under", "mrr=nan"], "METRIC=VALUE"),
        (["run", SUITE, "--fail-under", "mrr=80"], "from 0 to 1"),
        (["run", SUITE, "--fail-under", "recall@0=1"], "cut-off"),
        (["run", SUITE, "--max-drop", "tool_calls=0"], "has no drop limit"),
        (["run", SUITE, "--report", "r.txt"], "End it in"),
        (["run", SUITE, "--report", EXAMPLES / "README.md" / "r.md"], "cannot be written"),
        (["run", SUITE, "--frmat", "json"], "--format"),
        (["compare", RAG / "qrels.json", RAG / "runs/bm25.json"], "two or more"),
    ],
)
def test_no_verdict_is_exit_2_with_a_message(tmp_path, arguments, message):
    done = evalsmith(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_an_unexpected_exception_is_exit_2(tmp_path):
    write(tmp_path / "polars.py", "raise RuntimeError('broken install')")
    done = evalsmith("run", SUITE, env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stdout) == (2, "")
    assert "unexpected RuntimeError: broken install" in done.stderr


def test_a_report_never_replaces_an_input(tmp_path):
    run = write(tmp_path / "run.json", (RAG / "runs/bm25.json").read_bytes())
    assert evalsmith("retrieval", RAG / "qrels.json", run, "-r", run).returncode == 2
    assert run.read_bytes() == (RAG / "runs/bm25.json").read_bytes()


@pytest.mark.parametrize("named", [(), ("evalsmith.yaml",)])
def test_a_report_never_replaces_the_suite(tmp_path, named):
    evalsmith("init", cwd=tmp_path)
    before = (tmp_path / "evalsmith.yaml").read_bytes()
    ended = evalsmith("run", *named, "-r", "evalsmith.yaml", "--report-format=json", cwd=tmp_path)
    assert ended.returncode == 2
    assert "one of the files being checked" in ended.stderr
    assert (tmp_path / "evalsmith.yaml").read_bytes() == before


def test_retrieval(tmp_path):
    write(tmp_path / "qrels", "q 0 a 1\nq 0 b 2\n")
    write(tmp_path / "run", "q\ta#1\t7\nq\tb#1\t3\n")
    options = (
        "-m",
        "MAP",
        "-k",
        "2",
        "-l",
        "2",
        "--chunk-separator",
        "#",
        "--fail-under",
        "bpref=1",
    )
    columns = ("--run-columns", "query,doc,score")
    report = report_of("retrieval", "qrels", "run", *options, *columns, cwd=tmp_path)
    metrics = report["retrieval"]["metrics"]
    assert (metrics["map"], metrics["precision@2"], report["passed"]) == (0.5, 0.5, False)


def test_compare():
    runs = (RAG / "runs/bm25.json", f"new={RAG / 'runs/hybrid.json'}")
    comparison = report_of("compare", RAG / "qrels.json", *runs, "-m", "map", "--seed", 0)[
        "comparison"
    ]
    assert {config["name"] for config in comparison["configs"]} == {"bm25", "new"}
    assert (comparison["metric"], comparison["bootstrap"]["seed"]) == ("map", 0)


def test_agent_and_calls(tmp_path):
    trace = AGENT / "trace.json"
    expected = write(tmp_path / "e.json", evalsmith("calls", trace, "--as-expected").stdout)
    calls = json.loads(evalsmith("calls", trace, "--format", "json").stdout)
    assert report_of("agent", trace, expected)["toolCalls"]["calls"] == [c["tool"] for c in calls]
    assert report_of("agent", trace, expected)["passed"]
    assert not report_of("agent", trace, expected, "--max-calls", 0)["passed"]
    assert calls[0]["tool"] in evalsmith("calls", trace).stdout


def test_prompts():
    golden, baseline, regressed = (
        PROMPTS / f"{name}.json" for name in ("golden", "baseline", "candidate-regressed")
    )
    assert report_of("prompts", golden, baseline, regressed)["regression"]["verdict"] == "regressed"
    assert report_of("prompts", golden, regressed)["regression"]["verdict"] == "failed"


def test_init_writes_a_suite_that_passes_and_never_overwrites(tmp_path):
    assert evalsmith("init", cwd=tmp_path).returncode == 0
    assert report_of("run", cwd=tmp_path)["passed"]
    assert "# " in (tmp_path / "evalsmith.yaml").read_text()
    write(tmp_path / "evalsmith.yaml", "mine")
    assert evalsmith("init", cwd=tmp_path).returncode == 2
    assert (tmp_path / "evalsmith.yaml").read_text() == "mine"


def test_doctor(tmp_path):
    healthy = evalsmith("doctor", cwd=tmp_path)
    assert [line.split()[:2] for line in healthy.stdout.splitlines()] == [
        ["ok", "runtime"],
        ["ok", "environment"],
        ["ok", "suite"],
    ]
    ill = evalsmith("doctor", "gone.yaml", cwd=tmp_path, env={"EVALSMITH_HTTP_PORT": "web"})
    assert (healthy.returncode, ill.returncode, ill.stdout.count("FAIL")) == (0, 1, 2)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"pydantic", "numpy", "polars", "rich", "mcp"}),
        (
            ["prompts", PROMPTS / "golden.json", PROMPTS / "candidate.json"],
            {"numpy", "polars", "httpx2", "evalsmith.traces.formats"},
        ),
        (["agent", AGENT / "trace.json", AGENT / "expected.json"], {"numpy", "polars"}),
        (["run", SUITE], {"mcp", "httpx2", "scipy", "pandas"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    code = "from evalsmith.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & unwanted
