"""Agent and prompt cases."""

import json
import random

from .files import dump


def prompts(folder, scale):
    """The same three checks on every case, which is all that promptfoo's --model-outputs takes."""
    rng, cases = random.Random(1), range(round(10_000 * scale))
    schema = {"type": "object", "required": ["answer", "order"]}
    schema["properties"] = {
        "answer": {"type": "string"},
        "confidence": {"type": "number", "maximum": 1},
    }
    words = ["your", "parcel", "left", "the", "depot", "today", "and", "arrives", "soon"]

    def output(case):
        answer = " ".join(rng.choices(words, k=30)) + (" Refund sent." * (rng.random() > 0.01))
        order = f"ORD-{case:06}" if rng.random() > 0.01 else "unknown"
        return json.dumps({"answer": answer, "order": order, "confidence": rng.random() * 1.01})

    sides = {side: {f"case-{n}": output(n) for n in cases} for side in ("baseline", "candidate")}
    checks = [
        {"type": "contains", "value": "refund"},
        {"type": "regex", "pattern": r"ORD-\d{6}"},
        {"type": "json_schema", "schema": schema},
    ]
    golden = [{"id": f"case-{n}", "input": f"Where is order {n}?", "checks": checks} for n in cases]
    theirs = {"icontains": "refund", "regex": r"ORD-\d{6}", "is-json": schema}
    dump(folder / "assertions.json", [{"type": t, "value": v} for t, v in theirs.items()])
    dump(folder / "outputs.json", list(sides["candidate"].values()))
    files = {
        key: dump(folder / f"{key}.json", v) for key, v in (sides | {"golden": golden}).items()
    }
    return {"prompts": files}


def agent(folder, scale):
    rng, cases, traces = random.Random(1), [], []
    for case in range(round(10_000 * scale)):
        calls = [
            ("find_customer", {"email": f"c{case}@shop.example"}),
            ("get_order", {"order": f"ORD-{case:06}"}),
            ("refund", {"order": f"ORD-{case:06}", "amount": rng.randint(1, 500)}),
            ("send_email", {"to": f"c{case}@shop.example", "template": "refund"}),
        ]
        expected = [
            {"tool": tool, "args": {key: {"type": "exact", "value": v} for key, v in args.items()}}
            for tool, args in calls
        ]
        calls[2][1]["amount"] += rng.random() < 0.03
        messages = [{"role": "user", "content": f"Please refund order {case}."}]
        for at, (tool, args) in enumerate(calls):
            call = {"id": f"c{at}", "type": "function"}
            call["function"] = {"name": tool, "arguments": json.dumps(args)}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": "ok"})
        cases.append({"id": f"case-{case}", "expected": expected})
        traces.append({"id": f"case-{case}", "trace": messages})
    files = {"cases": cases, "traces": traces}
    return {"agent": {key: dump(folder / f"{key}.jsonl", value) for key, value in files.items()}}


def answers(folder, scale):
    """Five trials a side of 2,000 cases, held to their calls, their answer and two budgets."""
    rng, cases = random.Random(2), range(round(2000 * scale))

    def trial(case):
        order = f"ORD-{case:06}"
        refunded = order if rng.random() > 0.02 else "ORD-000000"
        calls = [
            {"tool": "find_order", "args": {"email": f"c{case}@shop"}, "result": {"order": order}},
            *[{"tool": "get_policy", "args": {}, "result": "30 days"}] * rng.randrange(2),
            {"tool": "refund", "args": {"order": refunded}, "result": "ok"},
        ]
        usage = {"tokens": rng.randint(500, 4040), "seconds": rng.uniform(1, 9)}
        return {"id": case, "trace": calls, "answer": f"Refunded {order} in full.", **usage}

    found = {"type": "from_result", "tool": "find_order", "path": "/order"}
    expected = [
        {"tool": ["find_order", "search_orders"]},
        {"tool": "get_policy", "optional": True},
        {"tool": "refund", "succeeded": True, "args": {"order": found}},
    ]
    files = {side: [trial(n) for n in cases for _ in range(5)] for side in ("baseline", "traces")}
    files["cases"] = [
        {"id": n, "expected": expected, "checks": [{"type": "contains", "value": f"ORD-{n:06}"}]}
        for n in cases
    ]
    rules = {"before": [["find_order", "refund"]], "maxTokens": 4000, "maxSeconds": 10}
    paths = {key: dump(folder / f"{key}.jsonl", value) for key, value in files.items()}
    return {"agent": paths | rules | {"failOn": "conclusive"}}


def samples(folder, scale):
    """10,000 prompt cases with three to six samples a side, a third of them flaky."""
    rng = random.Random(3)
    chances = [min(1, rng.uniform(0.2, 2.6)) for _ in range(round(10_000 * scale))]
    files = {
        side: {
            n: ["yes" if rng.random() < chance else "no" for _ in range(rng.randint(3, 6))]
            for n, chance in enumerate(chances)
        }
        for side in ("baseline", "candidate")
    }
    check = {"type": "exact", "value": "yes"}
    files["golden"] = [{"id": n, "checks": [check]} for n in range(len(chances))]
    paths = {key: dump(folder / f"{key}.json", value) for key, value in files.items()}
    return {"prompts": paths | {"failOn": "conclusive"}}


def spans(folder, scale, calls=10):
    """1,000 OTLP exports of about 250 KB. Each request's span repeats the conversation so far."""
    rng, cases = random.Random(4), range(round(1000 * scale))

    def span(place, **attributes):
        listed = [
            {"key": f"gen_ai.{key.replace('__', '.')}", "value": {"stringValue": value}}
            for key, value in attributes.items()
        ]
        times = {"startTimeUnixNano": f"{place}000000000", "endTimeUnixNano": f"{place}500000000"}
        return {"traceId": "a" * 32, "spanId": f"{place:016}", "attributes": listed, **times}

    def export(case):
        history = [{"role": "user", "parts": [{"type": "text", "content": f"Find {case}."}]}]
        found = []
        for at in range(calls + 1):
            call = {"type": "tool_call", "id": f"c{at}", "name": "search", "arguments": {"n": at}}
            part = call if at < calls else {"type": "text", "content": "Found it."}
            reply = {"role": "assistant", "parts": [part]}
            texts = {
                "input__messages": json.dumps(history),
                "output__messages": json.dumps([reply]),
            }
            found.append(span(2 * at + 1, operation__name="chat", **texts))
            if at < calls:
                result = rng.randbytes(1700).hex()
                named = {"tool__name": "search", "tool__call__id": f"c{at}"}
                named["tool__call__result"] = result
                found.append(span(2 * at + 2, operation__name="execute_tool", **named))
                answered = {"type": "tool_call_response", "id": f"c{at}", "response": result}
                history += [reply, {"role": "tool", "parts": [answered]}]
        return {"resourceSpans": [{"scopeSpans": [{"spans": found}]}]}

    (folder / "traces").mkdir(exist_ok=True)
    for case in cases:
        dump(folder / "traces" / f"{case}.json", export(case))
    expected = [{"tool": "search", "args": {"n": at}} for at in range(calls)]
    listed = dump(folder / "cases.jsonl", [{"id": case, "expected": expected} for case in cases])
    checks = [{"type": "contains", "value": "found"}]
    return {"agent": {"cases": listed, "traces": "traces", "checks": checks}}


def conversations(folder, scale):
    """10,000 cases of three turns, each with a call and a check, and a check on the end state."""
    rng, cases, traces = random.Random(5), [], []
    for case in range(round(10_000 * scale)):
        turns, messages = [], []
        for at, tool in enumerate(("find", "change", "confirm")):
            expected = [{"tool": tool, "args": {"order": case}}]
            checks = [{"type": "contains", "value": "done"}]
            turns.append({"input": f"{tool} {case}", "expected": expected, "checks": checks})
            arguments = json.dumps({"order": case + (rng.random() < 0.01)})
            call = {"id": f"c{at}", "function": {"name": tool, "arguments": arguments}}
            messages += [
                {"role": "user", "content": f"{tool} {case}"},
                {"role": "assistant", "tool_calls": [call | {"type": "function"}]},
                {"role": "tool", "tool_call_id": f"c{at}", "content": "ok"},
                {"role": "assistant", "content": "Done."},
            ]
        state = [{"type": "subset", "value": {"order": case}}]
        cases.append({"id": case, "turns": turns, "state": state})
        traces.append({"id": case, "trace": messages, "state": {"order": case, "open": False}})
    files = {"cases": cases, "traces": traces}
    return {"agent": {key: dump(folder / f"{key}.jsonl", value) for key, value in files.items()}}


def sheet(folder, scale):
    """A classifier's 10,000 cases in CSV, with a confusion matrix of eight classes."""
    rng, teams = random.Random(6), [f"team-{n}" for n in range(8)]
    right = rng.choices(teams, k=round(10_000 * scale))
    rows = (f"{n},Ticket number {n},{team}\n" for n, team in enumerate(right))
    (folder / "cases.csv").write_text("id,input,expected\n" + "".join(rows))
    given = {n: team if rng.random() < 0.9 else rng.choice(teams) for n, team in enumerate(right)}
    files = {"golden": "cases.csv", "candidate": dump(folder / "outputs.json", given)}
    return {"prompts": files | {"checks": [{"type": "label", "value": "{{expected}}"}]}}


def variants(folder, scale):
    """Six configs on 2,000 cases of five trials, with their costs and times."""
    rng, cases = random.Random(7), range(round(2000 * scale))

    def trials(chance):
        return [
            {"id": case, "output": "yes" if rng.random() < chance else "no"}
            | {"cost": chance / 100, "seconds": rng.uniform(1, 3)}
            for case in cases
            for _ in range(5)
        ]

    golden = [{"id": case, "checks": [{"type": "exact", "value": "yes"}]} for case in cases]
    configs = [
        {"name": n, "run": dump(folder / f"{n}.jsonl", trials(0.6 + n / 20))} for n in range(6)
    ]
    listed = dump(folder / "golden.json", golden)
    return {"compare": {"of": "prompts", "cases": listed, "configs": configs}}
