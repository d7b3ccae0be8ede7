"""Failing suites on the example and on public data, as a reviewer would meet them."""

import gzip
import json
import re

from report.suites import expectations, lines
from support import DATA, EXAMPLES

AIRLINE_WRITES = ["book_reservation", "cancel_reservation", "send_certificate", "update_*"]


def example():
    rag = EXAMPLES / "datasets" / "rag"
    return {
        "retrieval": {
            "qrels": str(rag / "qrels.json"),
            "queries": str(rag / "queries.json"),
            "run": str(rag / "runs" / "bm25.json"),
            "baseline": str(rag / "runs" / "hybrid-rerank.json"),
            "maxDrop": {"ndcg@10": 0.02},
        },
        "gates": {"recall@10[account]": 0.9},
    }


def robust03():
    folder = DATA / "retrieval" / "robust03"
    run = {name: str(folder / f"input.{name}.gz") for name in ("uic0301", "pircRBa1", "aplrob03a")}
    return {
        "name": "robust03",
        "retrieval": {
            "qrels": str(folder / "qrels.txt.gz"),
            "run": run["uic0301"],
            "baseline": run["pircRBa1"],
            "maxDrop": {"ndcg@10": 0.02},
        },
        "compare": {"configs": [{"name": name, "run": path} for name, path in run.items()]},
    }


def evidence():
    folder = DATA / "evidence"
    corpus = {path.stem: path.read_bytes().decode() for path in (folder / "corpus").iterdir()}

    def run(name):
        found = json.loads(gzip.decompress((folder / "runs" / f"{name}.json.gz").read_bytes()))
        passages = {q: [corpus[text][a:b] for text, a, b in hits] for q, hits in found.items()}
        return f"{name}.json", passages

    runs = {name: run(name) for name in ("size200", "size800", "size3200")}
    return {
        "name": "chunk sizes",
        "retrieval": {
            "qrels": str(folder / "labels.jsonl"),
            "run": runs["size200"],
            "baseline": runs["size800"],
            "maxDrop": {"evidence_recall@5": 0.02},
        },
        "compare": {"configs": [{"name": name, "run": each} for name, each in runs.items()]},
    }


def tau_bench():
    runs = json.loads((DATA / "traces" / "tau-bench" / "gpt-4o-airline.json").read_bytes())
    cases = [
        {
            "id": f"task-{run['task_id']}",
            "input": task["instruction"],
            "expected": expectations({"tool": a["name"], "args": a["kwargs"]} for a in actions),
            "tags": ["changes" if actions else "refusal"],
        }
        for run in runs
        if run["trial"] == 0
        for task in [run["info"]["task"]]
        for actions in [task["actions"]]
    ]

    def traces(*trials):
        chosen = (run for run in runs if run["trial"] in trials)
        return lines({"id": f"task-{run['task_id']}", "trace": run["traj"]} for run in chosen)

    return {
        "name": "airline agent",
        "agent": {
            "cases": ("cases.json", cases),
            "traces": ("traces.jsonl", traces(2, 3)),
            "baseline": ("main.jsonl", traces(0, 1)),
            "order": "lax",
            "extraCalls": "forbid",
            "failedCalls": "ignore",
            "errorPattern": "^Error",
            "onlyTools": AIRLINE_WRITES,
        },
    }


def _instruction_checks(kind, arguments):
    if kind == "forbidden_words":
        words = "|".join(re.sub(r"\W", ".", word) for word in arguments["forbidden_words"])
        return [{"type": "regex", "pattern": rf"\b({words})\b", "flags": "i", "not": True}]
    return {
        "no_comma": [{"type": "contains", "value": ",", "not": True}],
        "existence": [{"type": "contains_all", "values": arguments.get("keywords")}],
        "json_format": [{"type": "json_schema", "schema": True, "extract": "json"}],
        "english_lowercase": [{"type": "regex", "pattern": "[A-Z]", "not": True}],
        "quotation": [{"type": "starts_with", "value": '"'}, {"type": "ends_with", "value": '"'}],
    }.get(kind, [])


def ifeval():
    def rows(name):
        path = DATA / "prompts" / "ifeval" / f"en_{name}.jsonl"
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    tasks, golden = rows("input_data"), []
    for task in tasks:
        kinds = [name.rpartition(":")[2] for name in task["instruction_id_list"]]
        found = dict(zip(kinds, map(_instruction_checks, kinds, task["kwargs"]), strict=True))
        if checks := [check for own in found.values() for check in own]:
            tags = [kind for kind, own in found.items() if own]
            case = {"id": str(task["key"]), "input": task["prompt"]}
            golden.append(case | {"checks": checks, "tags": tags})

    def outputs(model):
        pairs = zip(tasks, rows(f"{model}.eval_results_strict"), strict=True)
        answers = {str(task["key"]): answer["response"] for task, answer in pairs}
        return f"{model}.json", {case["id"]: answers[case["id"]] for case in golden}

    return {
        "name": "IFEval",
        "prompts": {
            "golden": ("golden.json", golden),
            "baseline": outputs("gpt-4o-2024-08-06"),
            "candidate": outputs("gpt-4o-mini-2024-07-18"),
        },
    }
