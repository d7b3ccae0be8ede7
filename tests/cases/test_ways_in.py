"""From a production trace to a case, and from another tool's config to the manual."""

import json

from support import evalsmith as command
from support import write
from traces.test_turns import STORY, chat

import evalsmith


def pinned(path, content, *options):
    return json.loads(command("calls", write(path, content), "--as-expected", *options).stdout)


def steps(*tools):
    return [{"tool": tool, "args": {}} for tool in tools]


def test_a_case_keeps_the_input_and_the_turns(tmp_path):
    traces = [{"id": "one", "trace": chat(STORY[:1])}, {"id": "two", "trace": chat()}]
    cases = pinned(tmp_path / "traces.json", traces)
    turns = [{"input": text, "expected": steps(*tools)} for text, tools, _ in STORY]
    assert cases == [{"id": "one", **turns[0]}, {"id": "two", "turns": turns}]
    assert evalsmith.check_agent_cases(cases, traces).passed
    late = chat([("Hi", [], "Hello."), ("Refund it", ["find", "refund", "notify"], "Done.")])
    assert not evalsmith.check_agent_cases(cases[1:], [{"id": "two", "trace": late}]).passed
    assert pinned(tmp_path / "chat.json", chat(), "--id", "two") == cases[1:]


def test_trials_in_which_the_user_said_different_things_give_only_the_calls(tmp_path):
    other = [("Hello", ["find", "refund", "notify"], "Done.")]
    traces = [{"id": "a", "trace": chat(story)} for story in (STORY, other)]
    expected = steps("find", "refund", "notify")
    assert pinned(tmp_path / "traces.json", traces) == [{"id": "a", "expected": expected}]


def test_a_promptfoo_config_points_to_the_manual(tmp_path):
    config = "prompts: [file://prompt.txt]\nproviders: [echo]\ntests:\n  - vars: {q: Hi}\n"
    done = command("run", write(tmp_path / "promptfooconfig.yaml", config))
    assert done.returncode == 2
    assert "docs/migrating.md#from-promptfoo" in done.stderr


def test_a_rows_input_is_kept_and_a_crash_gives_only_that(tmp_path):
    good = {"id": "a", "input": {"order": 7}, "trace": [{"tool": "refund"}]}
    crashed = {"id": "b", "trace": [{"role": "user", "content": "Hi"}], "error": "down"}
    cases = [
        {"id": "a", "input": {"order": 7}, "expected": steps("refund")},
        {"id": "b", "input": "Hi"},
    ]
    assert pinned(tmp_path / "traces.json", [good, crashed]) == cases
    assert pinned(tmp_path / "row.json", good, "--id", "a") == cases[:1]
