"""The Action on the checkouts that actions/checkout makes. The remote is a local folder."""

import pytest
from recorder.projects import BREAKS, ENVIRONMENT, command, commit, edit, git, start_branch
from support import write

GOLDEN = [{"id": name, "checks": [{"type": "contains", "value": "ok"}]} for name in "abc"]


@pytest.fixture
def check(action, tmp_path):
    """Run the step on a depth-1 checkout of one commit of `remote`."""

    def run(remote, revision="HEAD", **inputs):
        clone = tmp_path / f"clone {len([*tmp_path.iterdir()])}"
        git(tmp_path, "init", "-q", clone)
        git(clone, "remote", "add", "origin", remote.as_uri())
        git(clone, "fetch", "-q", "--depth=1", "origin", git(remote, "rev-parse", revision))
        git(clone, "checkout", "-q", "FETCH_HEAD")
        step = action(cwd=clone, env=ENVIRONMENT, **{"against": "origin/main"} | inputs)
        assert git(clone, "status", "--porcelain") == git(clone, "for-each-ref") == ""
        return step

    return run


@pytest.mark.parametrize("kind", BREAKS)
def test_a_new_project_of_each_kind_catches_a_broken_target(check, tmp_path, github, kind):
    folder, (file, old, new, broken) = tmp_path / "remote", BREAKS[kind]
    git(tmp_path, "init", "-qb", "main", folder)
    command(folder, "init", "--kind", kind)
    command(folder, "record")
    start_branch(folder)
    assert check(folder).code == 0

    edit(folder / file, old, new)
    commit(folder)
    local, step = command(folder, "run"), check(folder)
    assert local.returncode == step.code == 2
    assert f'is stale: "{file}" changed' in local.stderr
    assert f'is stale: "{file}" changed' in step.annotations("error")[0]

    command(folder, "record")
    commit(folder)
    local, step = command(folder, "run"), check(folder, comment="true")
    assert local.returncode == step.code == 1
    for report in (local.stdout, step.summary, github.comments[0]["body"]):
        assert broken in report
    assert git(folder, "rev-parse", "main")[:10] in step.summary


def answer(folder, *failing):
    write(folder / "evals/out.json", {name: "no" if name in failing else "ok" for name in "abc"})
    return commit(folder)


@pytest.fixture
def remote(tmp_path):
    """On main, case c fails. The branch has mended nothing yet."""
    folder = tmp_path / "remote"
    write(folder / "evals/golden.json", GOLDEN)
    write(folder / "evals/s.yaml", {"prompts": {"golden": "golden.json", "candidate": "out.json"}})
    git(folder, "init", "-qb", "main")
    answer(folder, "c")
    git(folder, "switch", "-qc", "change")
    return folder


def test_a_branch_far_from_main_is_held_to_where_it_left(check, remote):
    base = git(remote, "rev-parse", "HEAD")
    git(remote, "tag", "-am", "release", "v1")
    for _ in range(55):
        git(remote, "commit", "--allow-empty", "-qm", "work")
    answer(remote, "b", "c")
    git(remote, "switch", "-q", "main")
    answer(remote, "b")

    for against in ("origin/main", "main", "v1", base, base[:9], "origin/main~1", "HEAD~1"):
        step = check(remote, "change", config="evals/s.yaml", against=against)
        assert (step.code, step.outputs["prompt-regressions"]) == (1, "1"), step.log
        assert step.annotations("error")[0].startswith("Prompt case b")


def test_a_pull_requests_merge_commit_is_held_to_mains_tip(check, remote):
    write(remote / "evals/golden.json", GOLDEN[1:])
    commit(remote)
    git(remote, "switch", "-q", "main")
    tip = answer(remote, "b")
    git(remote, "switch", "-q", "--detach")
    git(remote, "merge", "-qm", "test merge", "change")
    git(remote, "update-ref", "refs/pull/7/merge", "HEAD")

    step = check(remote, config="evals/s.yaml")

    assert step.code == 0, step.log
    assert tip[:10] in step.summary
    assert 'took away: prompts: cases removed: "a"' in step.annotations("warning")[0]


def test_a_push_to_main_is_held_to_main_before_the_push(check, remote):
    git(remote, "switch", "-q", "main")
    before = git(remote, "rev-parse", "HEAD")
    answer(remote, "a", "c")
    commit(remote)

    step = check(remote, config="evals/s.yaml", event={"ref": "refs/heads/main", "before": before})

    assert (step.code, step.outputs["prompt-regressions"]) == (1, "1"), step.log
    first = check(
        remote, config="evals/s.yaml", event={"ref": "refs/heads/main", "before": "0" * 40}
    )
    assert "identical to the baseline" in first.summary


@pytest.mark.parametrize("against", ["origin/change", "change", "origin/"])
def test_a_branch_that_names_itself_is_held_to_the_default_branch(
    action, remote, tmp_path, against
):
    """As a workflow's `base_ref || ref_name` does in a merge queue, or when started by hand."""
    answer(remote, "a", "c")
    git(tmp_path, "clone", "-q", "--depth=1", remote.as_uri(), "clone")
    event = {"repository": {"default_branch": "main"}}
    env = ENVIRONMENT | {"GITHUB_REF_NAME": "change"}

    step = action(
        cwd=tmp_path / "clone", env=env, event=event, config="evals/s.yaml", against=against
    )

    assert (step.code, step.outputs["prompt-regressions"]) == (1, "1"), step.log


def test_the_suites_own_revision_is_fetched_unless_the_input_replaces_it(check, remote):
    edit(remote / "evals/s.yaml", '{"prompts"', '{"against": "HEAD", "prompts"')
    answer(remote, "a", "c")
    assert check(remote, config="evals/s.yaml").code == 1

    edit(remote / "evals/s.yaml", "HEAD", "origin/main")
    commit(remote)
    assert check(remote, config="evals/s.yaml", against="").code == 1


@pytest.mark.parametrize(
    ("against", "cause"), [("origin/mian", "no such revision"), ("--all", "should be a branch")]
)
def test_a_revision_that_cannot_be_had_gives_no_verdict(check, remote, against, cause):
    step = check(remote, config="evals/s.yaml", against=against)

    assert (step.code, step.outputs["verdict"]) == (2, "fail")
    assert cause in step.annotations("error")[0]


def test_the_step_never_starts_a_target(action, workspace):
    record = {"command": ["touch", "marker"], "sources": ["datasets"]}
    write(workspace / "golden.json", [case | {"input": "x"} for case in GOLDEN])
    suite = {"prompts": {"golden": "golden.json", "candidate": "out.jsonl", "record": record}}

    assert action(config=write(workspace / "s.yaml", suite).name).code == 2
    assert not (workspace / "marker").exists()
