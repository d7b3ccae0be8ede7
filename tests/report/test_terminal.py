import re
import unicodedata

import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from report import suites

import evalsmith
from evalsmith.report.terminal import render_calls, render_table


def width_of(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def numbers(text):
    return sorted(re.findall(r"\d\.\d{4}\b", "\n".join(text.splitlines()[:-1])))


def test_the_last_line_gives_the_verdict_and_why(example):
    passing = suites.report(example, "table").splitlines()[-1]
    assert passing.startswith("PASS: 4 gates met; tool calls match; no prompt regression")
    failing = suites.report(example, "table", gates={"precision@10": 0.9}).splitlines()[-1]
    precision = example.retrieval.metrics["precision@10"]
    assert failing.startswith(f"FAIL: precision@10 is {precision:.4f}, below 0.9")


def test_a_pass_with_no_gate_says_so(example):
    text = evalsmith.generate_report(example.retrieval, format="table").content
    assert text.splitlines()[-1].startswith("PASS: no gate is set")


def test_failures_come_first(example):
    text = evalsmith.generate_report(
        example.retrieval,
        regression=suites.failing_cases(["a"]),
        gates={"mrr": 0.1},
        format="table",
    ).content
    assert re.findall(r"^(\w+)  (PASS|FAIL)$", text, re.MULTILINE) == [
        ("Prompts", "FAIL"),
        ("Gates", "PASS"),
        ("Retrieval", "PASS"),
    ]


@pytest.mark.parametrize("command", [["run"], ["explain", "holiday"]])
def test_the_command_fits_a_screen_and_verbose_has_the_rest(command):
    brief, verbose = (
        support.evalsmith(*command, support.EXAMPLES / "evalsmith.yaml", *flag).stdout
        for flag in ([], ["--verbose"])
    )
    assert 10 < len(brief.splitlines()) <= 40 < len(verbose.splitlines())
    assert set(numbers(brief)) <= set(numbers(verbose))


def test_pass_k_leads_only_where_it_is_gated(everything):
    assert "pass^2 0.2500" in render_table(everything, verbose=False)
    ungated = evalsmith.generate_report(agent_cases=everything.agent_cases).result
    assert "pass^" not in render_table(ungated, verbose=False)
    assert "pass^2 0.2500" in render_table(ungated)


def test_statuses_are_shown_in_four_groups(everything):
    rows = re.findall(r"^  (\S.*?)  +(\S+) +passed \d", render_table(everything), re.MULTILINE)
    assert {case: status for status, case in rows} == {
        "reckless": "failing (forbidden call)",
        "hopeless": "failing (as before)",
        "moody": "flaky",
        **dict.fromkeys(["wrong-date", "wobbly", "broken"], "got worse"),
    }


@pytest.mark.parametrize("width", [40, 80])
def test_the_last_line_keeps_its_caveats_at_any_width(everything, width):
    caveats = ["taken away: 2 cases, 1 gate", 'keys ignored: "mustNotContain"']
    last = render_table(everything.model_copy(update={"caveats": caveats}), width).splitlines()[-1]
    assert "; ".join(caveats) in last


def test_a_blocking_warning_is_not_called_a_failing_case(tmp_path):
    outputs = support.write(tmp_path / "outputs.json", {"a": "ok"})
    golden = [{"id": "a", "checks": [{"type": "exact", "value": "ok"}]}]
    result = evalsmith.detect_prompt_regression(golden, outputs, outputs)
    text = render_table(evalsmith.generate_report(regression=result).result, 60)
    assert text.splitlines()[-1].startswith("FAIL: a warning blocks prompts")


def test_long_lists_are_cut_and_counted(large):
    text = render_table(large)
    assert "... and 990 more (1,000 in all)" in text
    assert len(text.splitlines()) < 200


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_any_width_holds_every_number(tmp_path, width):
    texts = ["x" * 300, "退款政策" * 30, "a long name with spaces " * 6, "short"]
    suite = suites.worded(texts)
    suite["retrieval"]["metrics"] = [f"map@{k}" for k in range(1, 30)]
    suite["gates"] = {f"recall@1[{tag}]": 1 for tag in ("billing", "setup")}
    result = evalsmith.run_suite(suites.save(tmp_path, suite)).suite
    text = render_table(result, width)
    assert max(map(width_of, text.splitlines())) <= width
    assert numbers(text) == numbers(render_table(result, 10_000))
    assert text.splitlines()[-1].startswith("FAIL: ")


def test_a_metrics_name_is_not_folded_at_80_columns():
    labels = [{"id": name, "evidence": ["Returns are accepted for 30 days."]} for name in "ab"]
    found = {name: ["Returns are accepted for 30 days."] for name in "ab"}
    missed = found | {"b": ["Nothing of the kind is said here."]}
    scores = evalsmith.evaluate_retrieval(labels, missed, baseline=found)
    lines = evalsmith.generate_report(scores, format="table").content.splitlines()
    names = {line.split()[0] for line in lines if line.startswith("  evidence_")}
    assert "evidence_recall@4000c" in names
    assert names <= scores.metrics.keys()


def test_colour_adds_only_colour(everything):
    plain, coloured = render_table(everything), render_table(everything, colour=True)
    assert "\x1b" not in plain
    assert coloured != plain
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == plain


@given(st.lists(st.sampled_from([*suites.HOSTILE, " ", "::", "w" * 70]) | st.text(), min_size=1))
def test_neither_a_terminal_nor_a_ci_runner_obeys_users_text(pieces):
    result = suites.failing_cases(["".join(pieces)])
    text = evalsmith.generate_report(regression=result, name=pieces[0], format="table").content
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|##\[|^\s*::", text, re.MULTILINE)
    assert text.splitlines()[-1] == "FAIL: 1 prompt regression (1 warning)"


def test_calls_are_listed_with_their_arguments():
    trace = [{"tool": "search", "args": {"q": "tea"}}, {"tool": "pay\x1b", "failed": True}]
    assert render_calls(evalsmith.read_trace(trace)).splitlines() == [
        "  call  reply  tool",
        "     1      1  search",
        '    - {"q": "tea"}',
        "     2      2  pay\\x1b  failed",
        "    - {}",
    ]
    assert render_calls(evalsmith.read_trace([])) == "  The trace has no tool calls.\n"
