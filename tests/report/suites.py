"""Suites that use every feature, written to disk, for the reports to describe."""

import json
import random

from support import write

import evalsmith

# Text that some format would act on, were it not escaped.
HOSTILE = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">',
    "<!-- <script>",
    "]]></failure>&amp;",
    "a|b \\| `c` **d** _e_ ~~f~~",
    "[link](page.html) ![image](x.png)",
    "@someone #12 www.example.test :smile: $x$",
    "line\nbreak\r\n# heading",
    "\x1b[31mred\x07\x00 [bold]rich[/bold]",
    "::error::x ##[error]y",
    "=1+1",
    "${data} $script",
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def ranking(place):
    """Ten documents, with the relevant one at this rank."""
    documents = [f"other-{n}" for n in range(9)]
    documents.insert(place - 1, "answer")
    return documents


def booking(date="2031-05-20"):
    flights = [{"number": "HA12", "date": "2031-05-13"}, {"number": "HA40", "date": date}]
    return [
        {"tool": "find_user", "args": {"id": "u-7"}},
        {"tool": "book", "args": {"flights": flights, "cabin": "economy"}},
    ]


def expectations(trace):
    exact = lambda value: {"type": "exact", "value": value}  # noqa: E731
    return [{**call, "args": {k: exact(v) for k, v in call["args"].items()}} for call in trace]


def save(folder, suite):
    """Write each `(name, content)` in the suite to a file and put its name in its place."""

    def stored(value):
        if isinstance(value, tuple):
            return write(folder / value[0], value[1]).name
        if isinstance(value, dict):
            return {key: stored(item) for key, item in value.items()}
        return list(map(stored, value)) if isinstance(value, list) else value

    return write(folder / "evalsmith.yaml", stored(suite))


def retrieval_sections(ids):
    """The run is worse than its baseline on most queries, and lacks the last."""
    draw = random.Random(7)
    before = {query: ranking(draw.choice([1, 1, 2])) for query in ids}
    after = {query: ranking(draw.choice([1, 3, 4, 8])) for query in ids[:-1]}
    close = {**before, ids[0]: ranking(5)}
    queries = [
        {"id": query, "text": f"question about {query}", "tags": [["billing", "setup"][n % 2]]}
        for n, query in enumerate(ids)
    ]
    configs = {"main": before, "close": close, "branch": after}
    return {
        "retrieval": {
            "qrels": ("qrels.json", {query: {"answer": 1} for query in ids}),
            "run": ("run.json", after),
            "baseline": ("main.json", before),
            "queries": ("queries.json", queries),
            "metrics": ["map", "mrr@3"],
            "maxDrop": {"ndcg@10": 0.02},
        },
        "compare": {
            "configs": [
                {"name": name, "run": (f"{name}.json", run)} for name, run in configs.items()
            ]
        },
    }


def agent_section():
    good, bad = booking(), booking("2031-05-21")
    trials = {
        "steady": [good, good],
        "wrong-date": [bad, bad],
        "wobbly": [good, good[:1]],
        "reckless": [good, [*good, {"tool": "wipe", "args": {}}]],
    }
    cases = [{"id": case, "expected": expectations(good), "tags": ["travel"]} for case in trials]
    traces = [{"id": case, "trace": trace} for case, runs in trials.items() for trace in runs]
    return {
        "trace": ("trace.json", [*bad, {"tool": "send_survey", "args": {"to": "u-7"}}]),
        "expected": ("expected.json", expectations(good)),
        "cases": ("cases.json", cases),
        "traces": ("traces.jsonl", lines(traces)),
        "baseline": ("before.jsonl", lines({"id": case, "trace": good} for case in trials)),
        "forbiddenTools": ["wipe"],
    }


def prompts_section(outputs):
    """`outputs` gives each case's baseline and candidate; to pass, one must mention a refund."""
    checks = [{"type": "contains", "value": "refund"}]
    golden = [
        {"id": case, "input": f"Reply to {case}", "checks": checks, "tags": ["support"]}
        for case in outputs
    ]
    return {
        "golden": ("golden.json", golden),
        "baseline": ("baseline.json", {case: pair[0] for case, pair in outputs.items()}),
        "candidate": ("candidate.json", {case: pair[1] for case, pair in outputs.items()}),
    }


def everything():
    outputs = {
        "fine": ("A refund is due.", "A refund is due."),
        "broken": ("Your refund arrives in five days.", "Your voucher arrives in ten days."),
        "mended": ("No.", "Yes, a refund."),
        "hopeless": ("No.", "Still no."),
        "moody": ("No.", ["A refund.", "Nothing."]),
    }
    return {
        "name": "everything",
        **retrieval_sections([f"q{n:02}" for n in range(40)]),
        "agent": agent_section(),
        "prompts": prompts_section(outputs),
        "gates": {"hit_rate@10": 0.5, "recall@5[billing]": 0.99, "mrr": 0.9, "pass^2": 0.1},
    }


def worded(texts):
    """A failing suite whose names, ids, tools, arguments and outputs are all these texts."""
    calls = [{"tool": text, "args": {text: text}} for text in texts]
    other = [{"tool": text, "args": {text: "other"}} for text in texts]
    sections = retrieval_sections(texts)
    for config, text in zip(sections["compare"]["configs"], texts, strict=False):
        config["name"] = text
    return {
        "name": texts[0],
        **sections,
        "agent": {
            "trace": ("trace.json", calls),
            "expected": ("expected.json", expectations(other)),
            "cases": ("cases.json", [{"id": t, "expected": other, "tags": [t]} for t in texts]),
            "traces": ("traces.jsonl", lines({"id": text, "trace": calls} for text in texts)),
        },
        "prompts": prompts_section({text: (f"refund {text}", text) for text in texts}),
    }


def large(size):
    """Every tenth case regresses."""
    filler = "The quick brown fox jumps over the lazy dog. " * 8
    outputs = {
        f"case-{n}": (f"{filler}refund", filler + ("refund" if n % 10 < 9 else "voucher"))
        for n in range(size)
    }
    sections = retrieval_sections([f"q{n}" for n in range(size)])
    return {"name": "large", **sections, "prompts": prompts_section(outputs)}


def report(result, format, saved=False, gates=None):
    """Render a run again with its own gates; `saved` sends its sections through JSON first."""
    keys = ("retrieval", "comparison", "tool_calls", "agent_cases", "regression")
    sections = {key: section for key in keys if (section := getattr(result, key)) is not None}
    if saved:
        sections = {key: section.model_dump(mode="json") for key, section in sections.items()}
    minimums = {gate.metric: gate.threshold for gate in result.gates if gate.kind is None}
    return evalsmith.generate_report(
        **sections, name=result.name, gates=minimums | (gates or {}), format=format
    ).content


def failing_cases(texts):
    """A saved prompts result in which each text is a regressed case's id and its reason."""
    cases = [
        {
            "id": text,
            "baseline": {"passed": True, "failures": []},
            "candidate": {"passed": False, "failures": [text]},
        }
        for text in texts
    ]
    return {
        "verdict": "regressed",
        "cases": len(texts),
        "baselinePassRate": 1,
        "candidatePassRate": 0,
        "regressions": texts,
        "improvements": [],
        "perCase": cases,
        "summary": texts[0],
        "warnings": [{"code": "odd", "message": texts[0]}],
    }


def shortened(result, keep):
    """Retrieval and prompts as the MCP server would return them, with few rows of each list."""
    retrieval = result.retrieval.model_dump(mode="json")
    regression = result.regression.model_dump(mode="json")
    regression["perCase"].sort(key=lambda case: case["candidate"]["passed"])
    for piece in retrieval["slices"]:
        del piece["rows"]
    for section, keys in ((retrieval, ["perQuery"]), (regression, ["perCase", "regressions"])):
        section["omitted"] = {key: len(section[key]) - keep for key in keys}
        section.update({key: section[key][:keep] for key in keys})
    return {"retrieval": retrieval, "regression": regression}
