"""No file outside the root is read, and an error tells nothing of it."""

import pytest
from server.harness import sample_calls
from support import write

SECRET = "hunter2"
OUTSIDE = "is outside the server's root"
QRELS, RUN = {"q": {"a": 1}}, {"q": ["a"]}
LABELS = [{"id": "q", "evidence": ["hunter3"]}]
DATA_ARGUMENTS = {
    "retrieval": "qrels run baseline queries corpus",
    "comparison": "qrels queries",
    "toolCalls": "trace expected",
    "agentCases": "cases traces baseline",
    "regression": "golden baseline candidate",
}


@pytest.fixture(params=["dots", "absolute", "link", "linked folder"])
def escape(request, root):
    """A path that leaves the root, for a file that the test may delete."""
    target = write(root.parent / "private" / "file.json", SECRET)
    (root / "link.json").symlink_to(target)
    (root / "folder").symlink_to(target.parent)
    return {
        "dots": "../private/file.json",
        "absolute": str(target),
        "link": "link.json",
        "linked folder": "folder/file.json",
    }[request.param]


def assert_confined(session, root, calls):
    errors = [session.refused(tool, **arguments) for tool, arguments in calls]
    assert all(OUTSIDE in error and SECRET not in error for error in errors), errors
    (root.parent / "private" / "file.json").unlink()
    assert [session.refused(tool, **arguments) for tool, arguments in calls] == errors


def test_given_directly(session, root, escape):
    calls = [
        ("run_suite", {"config": escape}),
        ("explain", {"id": "q", "config": escape}),
        ("history", {"config": escape}),
        ("read_trace", {"tracePath": escape}),
        ("check_labels", {"labelsPath": escape, "corpus": {"a": "Hi."}}),
        ("check_labels", {"labels": LABELS, "corpusPath": escape}),
    ]
    for key, (tool, arguments) in sample_calls().items():
        for name in DATA_ARGUMENTS[key].split():
            others = {k: value for k, value in arguments.items() if k != name}
            calls += [(tool, others | {f"{name}Path": p}) for p in (escape, {"path": escape})]
    calls += [("evaluate_retrieval", {"qrels": QRELS, "run": RUN, "chunks": {"map": escape}})]
    own_map = {"chunks": {"map": escape}}
    write(root / "run.json", RUN)
    for baseline in (
        {"baseline": {"data": RUN} | own_map},
        {"baselinePath": {"path": "run.json"} | own_map},
    ):
        calls += [("evaluate_retrieval", {"qrels": QRELS, "run": RUN} | baseline)]
    for config in ({"runPath": escape}, {"run": RUN, "chunks": {"map": escape}}):
        configs = [{"name": "a", "run": RUN}, {"name": "b", **config}]
        calls += [("compare_configs", {"qrels": QRELS, "configs": configs})]
    assert_confined(session, root, calls)


def test_from_within_a_suite(session, root, escape):
    good = {"qrels": "qrels.json", "run": "run.json"}
    write(root / "qrels.json", QRELS)
    write(root / "run.json", RUN)
    configs = [{"name": "a", "run": "run.json"}, {"name": "b", "run": escape}]
    suites = [
        *({"retrieval": good | {key: escape}} for key in ("qrels", "run", "baseline", "queries")),
        {"retrieval": good | {"chunks": {"map": escape}}},
        {"compare": {"qrels": "qrels.json", "configs": configs}},
        {"agent": {"trace": escape, "expected": escape}},
        {"agent": {"cases": escape, "traces": escape}},
        {"prompts": {"golden": escape, "candidate": escape}},
    ]
    names = [write(root / f"{n}.yaml", suite).name for n, suite in enumerate(suites)]
    calls = [("run_suite", {"config": name}) for name in names]
    assert_confined(session, root, calls + [("explain", c | {"id": "q"}) for _, c in calls])


def test_a_link_in_a_folder_of_traces(session, root):
    (root / "traces").mkdir()
    (root / "traces" / "a.json").symlink_to(write(root.parent / "private" / "file.json", SECRET))
    arguments = {"cases": [{"id": "a", "expected": []}], "tracesPath": "traces"}
    assert_confined(session, root, [("check_agent_cases", arguments)])


@pytest.mark.parametrize("link", ["a.md", "deeper/a.md", "folder"])
def test_a_link_in_a_folder_of_documents(session, root, link):
    target = write(root.parent / "private" / "file.json", SECRET)
    write(root / "docs" / "deeper" / "own.md", "Hello.")
    (root / "docs" / link).symlink_to(target.parent if link == "folder" else target)
    assert_confined(session, root, [("check_labels", {"labels": LABELS, "corpusPath": "docs"})])


@pytest.mark.parametrize(
    ("tool", "name", "others"),
    [
        ("read_trace", "trace", {}),
        ("check_labels", "corpus", {"labels": LABELS}),
        ("evaluate_retrieval", "baseline", {"qrels": QRELS, "run": RUN}),
    ],
)
def test_data_is_never_taken_for_a_path(session, root, tool, name, others):
    target = str(write(root.parent / "private" / "file.json", [{"tool": SECRET}]))
    for data in (
        {"path": target},
        {"data": target, "columns": None},
        {"path": target, "chunks": None},
    ):
        assert SECRET not in session.call_tool(tool, others | {name: data}).content[0].text


def test_paths_that_stay_inside_are_read(session, root):
    target = write(root / "data" / "run.json", RUN)
    (root / "link.json").symlink_to(target)
    for path in (str(target), "link.json", "data/../data/run.json"):
        assert session.ok("evaluate_retrieval", qrels=QRELS, runPath=path)["metrics"]["mrr"] == 1
