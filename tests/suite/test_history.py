"""`history`, in real repositories."""

import csv
import json
import shutil

import pytest
from recorder.projects import command, commit, edit, git
from server.harness import in_memory
from support import PROJECT, write

import evalsmith
from evalsmith import InputError

OK = [{"type": "contains", "value": "ok"}]
PROMPTS = {"golden": "golden.json", "candidate": "out.json"}
IDS = [f"c{n}" for n in range(40)]


def start(folder, ids=IDS, **suite):
    git(folder, "init", "-qb", "main")
    write(folder / "golden.json", [{"id": name, "checks": OK} for name in ids])
    write(folder / "evalsmith.yaml", suite or {"prompts": PROMPTS})
    return answer(folder, [], "Start")


def answer(folder, failing, subject="Change", name="out.json"):
    write(folder / name, {case: "no" if case in failing else "ok" for case in IDS})
    return commit(folder, subject)


def history(folder, row_id=None, **options):
    return evalsmith.history(row_id, folder / "evalsmith.yaml", **options)


def series(found):
    return [next(iter(each.scores.values()), None) for each in found.commits]


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Twenty commits that each kill one case, and commits that change no result between them."""
    folder = tmp_path_factory.mktemp("slide")
    start(folder)
    killers = {}
    for at, case in enumerate(IDS[:20]):
        killers[case] = answer(folder, IDS[: at + 1], f"=Tidy {at}\x1b[2J")
        write(folder / "README", case)
        commit(folder)
    return folder, killers


def test_a_slow_slide_is_a_real_fall(slide):
    found = history(slide[0])

    assert series(found) == [(40 - n) / 40 for n in range(21)]
    (trend,) = found.trends
    assert (trend.score, trend.delta, trend.conclusive) == ("prompt_pass_rate", -0.5, True)
    # McNemar's exact test on 20 losses and no gain.
    assert trend.p_value == pytest.approx(2 / 2**20)
    assert not history(slide[0], last=2).trends[0].conclusive


def test_easy_new_cases_do_not_pass_a_real_fall_off_as_a_rise(tmp_path):
    start(tmp_path, IDS[:16])
    answer(tmp_path, IDS[:8])
    write(tmp_path / "golden.json", [{"id": name, "checks": OK} for name in IDS])
    answer(tmp_path, IDS[:16])

    summary = history(tmp_path, last=1).summary
    assert "rose from 0.5000 to 0.6000: yet a real fall, on the 16 prompt cases" in summary


def test_a_check_for_the_whole_set_is_a_change_of_labels(tmp_path):
    start(tmp_path)
    write(tmp_path / "evalsmith.yaml", {"prompts": PROMPTS | {"checks": OK}})
    commit(tmp_path)

    assert [each.labels_changed for each in history(tmp_path).commits] == [False, True]


def test_each_case_names_the_commit_that_killed_it(slide):
    folder, killers = slide
    for case in ("c0", "c7", "c19"):
        assert history(folder, case).last_changed == killers[case]
    assert history(folder, "c30").last_changed is None
    with pytest.raises(InputError, match="no scored query and no case"):
        history(folder, "c99")


def test_every_way_in_and_out_agrees_and_the_tree_is_left_alone(slide, tmp_path):
    folder, killers = slide
    files = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    reports = [f"--report={tmp_path}/h.{ending}" for ending in ("json", "csv")]

    done = command(tmp_path, "history", folder / "evalsmith.yaml", *reports)

    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert "fell from 1.0000 to 0.5000: a real fall" in " ".join(done.stdout.split())
    saved = json.loads((tmp_path / "h.json").read_bytes())
    rows = list(csv.DictReader((tmp_path / "h.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["prompt_pass_rate"]) for row in rows] == series(history(folder))
    assert not rows[1]["subject"].startswith("=")
    with in_memory(folder) as session:
        assert session.ok("history") == saved
        assert session.ok("history", id="c3")["lastChanged"] == killers["c3"]
    assert killers["c3"][:10] in command(folder, "history", "c3").stdout.split("last changed")[1]
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == files


def test_a_report_never_replaces_the_data(slide):
    assert command(slide[0], "history", "-r", "out.json").returncode == 2
    assert command(slide[0], "history", "-r", "out.md").returncode == 2


def test_each_commit_has_its_own_labels_and_one_that_cannot_be_read_is_a_gap(tmp_path):
    start(tmp_path)
    edit(tmp_path / "golden.json", '"ok"', '"fine"')
    write(tmp_path / "out.json", dict.fromkeys(IDS, "fine"))
    commit(tmp_path)
    write(tmp_path / "out.json", "{")
    commit(tmp_path)
    write(tmp_path / "out.json", dict.fromkeys(IDS, "fine") | {"c0": "no"})
    last = commit(tmp_path)

    found = history(tmp_path)

    assert series(found) == [1, 1, None, 0.975]
    assert [each.labels_changed for each in found.commits] == [False, True, False, False]
    assert "out.json" in found.commits[2].gap
    assert "may be chance" in found.summary and "labels changed" in found.summary
    assert history(tmp_path, "c0").last_changed == last


def test_it_follows_renames_and_only_first_parents(tmp_path):
    start(tmp_path)
    git(tmp_path, "switch", "-qc", "side")
    answer(tmp_path, IDS)
    answer(tmp_path, IDS[:4])
    git(tmp_path, "switch", "-q", "main")
    git(tmp_path, "merge", "-q", "--no-ff", "-m", "Merge", "side")
    (tmp_path / "evals").mkdir()
    git(tmp_path, "mv", "evalsmith.yaml", "golden.json", "out.json", "evals")
    commit(tmp_path)
    edit(tmp_path / "evals/evalsmith.yaml", "out.json", "new.json")
    answer(tmp_path / "evals", IDS[:8], name="new.json")

    assert series(history(tmp_path / "evals")) == [1, 0.9, 0.9, 0.8]
    with in_memory(tmp_path / "evals") as session:
        inside = session.ok("history")["commits"]
    assert [each["scores"]["prompt_pass_rate"] for each in inside] == [0.9, 0.8]


def test_a_merge_may_rename_the_results_whatever_gits_settings(tmp_path):
    start(tmp_path)
    git(tmp_path, "switch", "-qc", "side")
    edit(tmp_path / "evalsmith.yaml", "out.json", "résumé [1].json")
    answer(tmp_path, IDS[:4], name="résumé [1].json")
    git(tmp_path, "switch", "-q", "main")
    git(tmp_path, "merge", "-q", "--no-ff", "-m", "Café", "side")
    answer(tmp_path, IDS[:8], name="résumé [1].json")
    settings = {"log.showRoot": "false", "i18n.logOutputEncoding": "latin1", "color.ui": "always"}
    for setting in settings.items():
        git(tmp_path, "config", *setting)

    found = history(tmp_path)

    assert (series(found), found.commits[1].subject) == ([1, 0.9, 0.8], "Café")


def test_it_spans_recordings_in_both_formats(tmp_path):
    shutil.copytree(PROJECT / "tests/stored/0.2", tmp_path, dirs_exist_ok=True)
    record = {"python": "system:answer", "trials": 2}
    prompts = {"golden": "golden.yaml", "candidate": "recorded/outputs.jsonl", "record": record}
    write(tmp_path / "evalsmith.yaml", {"prompts": prompts})
    git(tmp_path, "init", "-qb", "main")
    commit(tmp_path)
    edit(tmp_path / "evalsmith.yaml", "outputs.jsonl", "outputs")
    for team in ("billing", "sales"):
        edit(tmp_path / "system.py", '"billing"', f'"{team}"')
        assert command(tmp_path, "record").returncode == 0
        commit(tmp_path)

    first, in_a_folder, broken = series(history(tmp_path))

    assert first == in_a_folder > broken


def test_the_chart_is_a_page_with_the_scores(slide):
    page = command(slide[0], "history", "-f", "html").stdout
    assert "<html" in page and "prompt_pass_rate" in page and "\x1b" not in page


def test_retrieval_has_each_gated_score_and_each_query(tmp_path):
    git(tmp_path, "init", "-qb", "main")
    write(tmp_path / "qrels.json", {query: ["a"] for query in IDS[:8]})
    write(tmp_path / "queries.json", [{"id": q, "text": "?", "tags": [q]} for q in IDS[:8]])
    files = {"qrels": "qrels.json", "run": "run.json", "queries": "queries.json"}
    suite = {"retrieval": files | {"maxDrop": {"mrr": 0}}, "gates": {"recall@1[c0]": 1}}
    write(tmp_path / "evalsmith.yaml", suite)
    commits = []
    for slipped in (0, 1, 7):
        run = {query: ["x", "a"] if at < slipped else ["a"] for at, query in enumerate(IDS[:8])}
        write(tmp_path / "run.json", run)
        commits.append(commit(tmp_path))

    found = history(tmp_path)

    assert found.commits[-1].scores == {"recall@1[c0]": 0, "mrr": 0.5625}
    assert [(t.p_value, t.conclusive) for t in found.trends] == [(1, False), (2 / 2**7, True)]
    assert history(tmp_path, "c5").last_changed == commits[2]


def test_a_named_check_has_a_history_and_any_case_can_be_followed(tmp_path):
    start(tmp_path, prompts=PROMPTS, gates={"check.polite[a]": 1})
    named = {"checks": [OK[0] | {"name": "Polite"}], "tags": ["a"]}
    cases = [{"id": name, "checks": OK} | (named if name in IDS[:8] else {}) for name in IDS]
    write(tmp_path / "golden.json", cases)
    commit(tmp_path)
    last = answer(tmp_path, [*IDS[:6], "c30"])

    found = history(tmp_path)

    assert series(found) == [None, 1, 0.25]
    assert found.trends[0].p_value == pytest.approx(2 / 2**6)
    assert history(tmp_path, "c30").last_changed == last


def test_it_runs_nothing_that_the_suite_or_the_repository_names(tmp_path):
    record = {"command": ["touch", "marker"]}
    start(tmp_path, prompts=PROMPTS | {"candidate": "out.jsonl", "record": record})
    write(tmp_path / ".gitattributes", "* diff=spy\n")
    for key in ("diff.spy.textconv", "diff.external", "gpg.program"):
        git(tmp_path, "config", key, "touch marker")
    git(tmp_path, "config", "log.showSignature", "true")
    write(tmp_path / "out.jsonl", {"id": "c0", "output": "ok"})
    commit(tmp_path)

    assert series(history(tmp_path)) == [None, 0.025]
    assert not (tmp_path / "marker").exists()


def test_without_commits_it_says_what_to_do(tmp_path):
    write(tmp_path / "evalsmith.yaml", {"prompts": PROMPTS})
    with pytest.raises(InputError, match="not in a git repository"):
        history(tmp_path)
    git(tmp_path, "init", "-q")
    with pytest.raises(InputError, match="Commit it"):
        history(tmp_path)
    with pytest.raises(InputError, match="1000"):
        history(tmp_path, last=1001)
