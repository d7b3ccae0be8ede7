"""`record` pays only for the requests that a change made new."""

import shutil
import time

import pytest
from provider import KEY, TOKENS_IN, TOKENS_OUT, Provider
from recorder.projects import commit, edit, git, start_branch
from recorder.shop import CASES, SYSTEM, Shop, calls_in, model
from support import write

# Three cases, two trials, and two calls in each.
ALL = 12


@pytest.fixture
def provider():
    with Provider(model) as server:
        yield server


@pytest.fixture
def shop(tmp_path, provider):
    return Shop(tmp_path / "shop", provider)


def append(shop, code="# a comment"):
    path = shop.folder / "agent.py"
    write(path, f"{path.read_text()}\n{code}\n")


def test_a_comment_costs_nothing_a_tool_the_calls_after_it_and_a_prompt_all(shop):
    assert shop.record() == ALL
    assert len(shop.reply_ids()) == ALL, "trials never share a reply"
    start_branch(shop.folder)
    rows, replies = shop.rows(), shop.replies()

    append(shop)
    assert shop.record() == 0
    # gpt-4o lists at $2.50 and $10 for a million tokens.
    assert "Replayed 12 model calls ($0.0054) and paid for 0." in shop.said
    assert shop.replies() == replies
    assert [row | {"seconds": 0, "recorded": 0} for row in shop.rows()] == [
        row | {"seconds": 0, "recorded": 0} for row in rows
    ]
    assert shop.run("--against", "main")["agentCases"]["reached"] == 0

    edit(shop.folder / "tools.py", "3 days", "4 days")
    assert shop.record() == 4
    assert "New: message 3 in 4 trials." in shop.said
    assert "3 days" not in "".join(shop.recorded().values())
    append(shop)
    assert shop.record() == 0
    assert shop.run("--against", "main")["agentCases"]["reached"] == 2

    edit(shop.folder / "tools.py", "small shop", "large shop")
    assert shop.record() == ALL
    assert len(shop.reply_ids()) == ALL
    assert "Warning" not in shop.said
    assert shop.record("--afresh") == ALL

    write(shop.folder / "cases.json", CASES[:1])
    shop.configure(trials=1)
    assert shop.record() == 0
    assert len(shop.reply_ids()) == 2


def test_two_branches_merge_and_a_clone_with_no_key_brings_the_merge_up_to_date(shop, tmp_path):
    # Beside an instant model, a busy machine would move the durations of unchanged cases.
    shop.provider.script = lambda request: time.sleep(0.5) or model(request)
    shop.record()
    git(shop.folder, "init", "-qb", "main")
    commit(shop.folder)
    for branch, old, new in ("days", "3 days", "4 days"), ("hours", "9 to 5", "8 to 6"):
        git(shop.folder, "switch", "-qc", branch, "main")
        edit(shop.folder / "tools.py", old, new)
        write(shop.folder / f"{branch}.md", new)
        shop.record()
        commit(shop.folder)
    git(shop.folder, "merge", "-q", "--no-edit", "days")
    git(tmp_path, "clone", "-q", shop.folder, "clone")
    shop.folder = tmp_path / "clone"

    assert shop.command("run").returncode == 2
    assert shop.record("--offline", has_key=False) == 0
    assert shop.run()["passed"]

    edit(shop.folder / "tools.py", 'return f"{day} from', 'return 1 / 0, f"{day} from')
    assert shop.record("--offline", "--keep-going", has_key=False) == 0
    assert not shop.run()["passed"]


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [
        ("agent.py", "gpt-4o", "gpt-4o-mini", "the model"),
        ("tools.py", "small shop", "large shop", "the system prompt"),
        ("tools.py", "Where an order is", "Finds an order", "the tools"),
        ("agent.py", "tools=TOOLS", "tools=TOOLS, temperature=0", "the settings"),
        ("tools.py", "3 days", "-3 days", "message 3"),
    ],
)
def test_offline_names_the_case_and_what_is_new(shop, provider, file, old, new, part):
    shop.configure(concurrency=1, trials=1)
    paid, before = shop.record(), shop.recorded()
    edit(shop.folder / file, old, new)
    done = shop.command("record", "--offline", has_key=False)
    assert done.returncode == 2
    assert f'"A-17", trial 1, makes a new request to a model: it differs in {part}.' in done.stderr
    assert (len(provider.requests), shop.recorded()) == (paid, before)


def test_the_wire_gives_the_trace_and_the_usage_and_no_secret_is_stored(shop):
    shop.configure(prices={"gpt-4o": {"input": 1, "output": 100}})
    shop.record()
    row = shop.rows()[0]
    assert [(c["tool"], c["args"], c["result"]) for c in calls_in(row)] == [
        ("find_order", {"order": "A-17"}, "A-17 arrives in 3 days")
    ]
    assert (row["modelCalls"], row["tokens"]) == (2, 2 * (TOKENS_IN + TOKENS_OUT))
    assert row["cost"] == pytest.approx(2 * (TOKENS_IN + 100 * TOKENS_OUT) / 1e6)
    assert shop.run()["passed"]
    for private in (KEY, "SECRET-cookie", SYSTEM, "Where an order is"):
        assert private not in "".join(shop.recorded().values())

    shop.configure(prices={"gpt-4o": {"input": 0, "output": 1}})
    assert shop.record() == 0
    assert shop.rows()[0]["cost"] == pytest.approx(2 * TOKENS_OUT / 1e6)


def test_a_log_that_counts_more_tokens_than_the_wire_is_believed(shop):
    code = """inner = run
def run(task):
    return {"role": "assistant", "content": inner(task), "usage": {"total_tokens": 5000}}
"""
    append(shop, code)
    shop.record()
    assert {(row["tokens"], row.get("cost")) for row in shop.rows()} == {(5000, None)}


def test_a_ban_sees_a_call_that_the_log_leaves_out(shop):
    append(
        shop,
        "inner = run\ndef run(task):\n    return [{'role': 'assistant', 'content': inner(task)}]",
    )
    write(shop.folder / "cases.json", [{"id": "a", "input": "Where is order 7", "expected": []}])
    shop.configure({"forbiddenTools": ["opening_hours"]})
    shop.record()
    assert shop.run()["passed"]
    shop.configure({"forbiddenTools": ["find_order"]})
    assert not shop.run()["passed"]


def test_a_model_that_is_offered_no_tools_does_not_show_that_none_ran(shop, provider):
    provider.script = lambda _: "Action: delete_account"
    edit(shop.folder / "agent.py", ", tools=TOOLS", "")
    write(shop.folder / "cases.json", [{"id": "a", "input": "Hello", "expected": []}])
    shop.configure({"forbiddenTools": ["delete_account"]})
    shop.record()
    assert shop.command("run").returncode != 0


def test_a_conversation_is_replayed_with_each_call_in_its_turn(shop):
    turns = [{key: case[key] for key in ("input", "expected")} for case in CASES[1:]]
    write(shop.folder / "cases.json", [{"id": "talk", "turns": turns}])
    shop.provider.script = lambda request: "Done" if request.results else model(request)
    assert shop.record() == 8
    assert shop.run()["passed"]
    edit(shop.folder / "tools.py", "9 to 5", "8 to 6")
    assert shop.record() == 2
    tools = [[call["tool"] for call in turn["calls"]] for turn in shop.rows()[0]["turns"]]
    assert tools == [["find_order"], ["opening_hours"]]


def test_a_replayed_call_takes_its_recorded_time_and_parallel_calls_share_theirs(shop, provider):
    provider.script = lambda _: time.sleep(0.5) or "Monday"
    code = """from concurrent.futures import ThreadPoolExecutor
def run(task):
    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(lambda n: ask([{"role": "user", "content": str(n)}]), range(6)))[0]
"""
    append(shop, code)
    write(shop.folder / "cases.json", CASES[2:])
    shop.record()
    samples = [row["recorded"]["sample"] for row in shop.rows()]
    for file in (shop.folder / "recorded/traces").glob("*.json"):
        file.unlink()
    assert shop.record() == 0
    assert all(0.5 <= row["seconds"] < 2.5 for row in shop.rows())
    assert [row["recorded"]["sample"] for row in shop.rows()] == samples


def test_a_crash_keeps_the_replies_that_its_trial_did_not_reach(shop):
    shop.record()
    edit(shop.folder / "tools.py", 'return f"{day}', 'return 1 / 0, f"{day}')
    shop.record("--keep-going")
    edit(shop.folder / "tools.py", "1 / 0, ", "")
    assert shop.record() == 0


def test_calls_at_import_are_replayed_too(shop):
    append(shop, "ask([{'role': 'user', 'content': 'Warm up'}])")
    assert shop.record() == ALL + 1
    append(shop)
    assert shop.record("--offline", has_key=False) == 0


@pytest.mark.parametrize("trials", [1, 2])
def test_a_time_in_the_prompt_is_pointed_out(shop, trials):
    edit(shop.folder / "agent.py", "tools.SYSTEM", "str(__import__('datetime').datetime.now())")
    shop.configure(trials=trials)
    shop.record()
    if trials == 1:
        append(shop)
        assert shop.record() == ALL / 2
    assert "seems to change on every run, in the system prompt" in shop.said


def test_it_says_when_it_saw_no_model_call(shop):
    append(shop, "def run(task):\n    return task")
    assert shop.record() == 0
    assert "Replay saw no model call" in shop.said


def test_what_cannot_work_is_refused_before_any_call(shop, provider):
    def refusal(*options, **settings):
        done = shop.command("record", *options, **settings)
        assert (done.returncode, provider.requests) == (2, [])
        return done.stderr

    assert "--afresh" in refusal("--offline", "--afresh")
    assert "no reply is stored" in refusal("--offline")
    shop.configure(replay={"OTHER_URL": "localhost"})
    assert "OTHER_URL" in refusal()
    shop.configure(replay=False)
    assert "has no `replay`" in refusal("--offline")
    shop.options = {"http": {"url": provider.url}, "replay": True}
    shop.configure()
    assert "cannot be redirected" in refusal()


def test_an_address_in_dotenv_is_not_passed_over(tmp_path, provider, monkeypatch):
    from evalsmith.errors import InputError
    from evalsmith.recorder.replay.environment import check_dotenv

    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    write(tmp_path / ".env", f'# OPENAI_BASE_URL=x\nexport OPENAI_BASE_URL="{provider.url}"\n')
    with pytest.raises(InputError, match="sets OPENAI_BASE_URL"):
        check_dotenv({}, [tmp_path])
    check_dotenv({"OPENAI_BASE_URL": provider.url}, [tmp_path])


def test_damaged_replies_are_asked_for_again(shop):
    shop.record()
    files = sorted(shop.folder.glob("recorded/traces/.evalsmith/replies/*"))
    write(files[0], files[0].read_bytes()[:-20])
    append(shop)
    assert shop.record() == 4
    shutil.rmtree(files[0].parent)
    assert shop.run()["passed"], "`run` needs no reply"
