"""A suite with a planted regression never passes, however one of its inputs is then damaged."""

import copy
import random

import pytest
from cases.scenarios import agent_data, many, prompt_data

import evalsmith

PAYLOADS = ("trace", "output", "expected", "checks")


def payload(row):
    return next(key for key in PAYLOADS if key in row)


def drop_most_rows(rows, rng):
    return rng.sample(rows, len(rows) // 4)


def cut_short(rows, rng):
    return rows[: rng.randrange(len(rows) // 3)]


def empty_the_values(rows, rng):
    return [row | {payload(row): type(row[payload(row)])()} for row in rows]


def null_the_values(rows, rng):
    return [row | {payload(row): None} for row in rows]


def null_most_values(rows, rng):
    kept = rng.sample(range(len(rows)), len(rows) // 4)
    return [row if at in kept else row | {payload(row): None} for at, row in enumerate(rows)]


def change_the_ids_case(rows, rng):
    return [row | {"id": row["id"].upper()} for row in rows]


def change_some_ids_case(rows, rng):
    changed = {row["id"] for row in rng.sample(rows, len(rows) // 3)}
    return [row | {"id": row["id"].upper()} if row["id"] in changed else row for row in rows]


def make_the_ids_numbers(rows, rng):
    return [row | {"id": float(row["id"][1:])} for row in rows]


def add_new_cases(rows, rng):
    return rows + [rows[-1] | {"id": f"new{n}"} for n in range(3 * len(rows))]


def wrap_the_values(rows, rng):
    return [row | {payload(row): {"text": row[payload(row)]}} for row in rows]


def misspell_a_key(rows, rng):
    key = rng.choice(["id", payload(rows[0])])
    at = rng.randrange(len(key))
    return [
        {key[:at] + key[at + 1 :] if k == key else k: v for k, v in row.items()} for row in rows
    ]


DAMAGE = [
    *(drop_most_rows, cut_short, empty_the_values, null_the_values, null_most_values),
    *(change_the_ids_case, change_some_ids_case, make_the_ids_numbers, add_new_cases),
    *(wrap_the_values, misspell_a_key),
]
KINDS = {
    "agent": (agent_data, evalsmith.check_agent_cases, "agent_cases", "agent_pass_rate"),
    "prompts": (prompt_data, evalsmith.detect_prompt_regression, "regression", "prompt_pass_rate"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("fail_on", ["any", "conclusive"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_regression_survives_damage(kind, fail_on, damage):
    make, check, key, rate = KINDS[kind]

    def passes(data, gates):
        try:
            result = check(**data, fail_on=fail_on)
            return evalsmith.generate_report(**{key: result}, gates=gates).passed
        except evalsmith.InputError:
            return False

    for seed in range(12):
        rng = random.Random(seed)
        before = many(24, "+") | many(2, "-")
        broken = rng.sample(sorted(before)[2:-4], 1 if fail_on == "any" else 12)
        broken = [case for case in broken if before[case] == "+"] or ["c5"]
        gates = {rate: 0.1} if seed % 2 else {}
        data = make(before | dict.fromkeys(broken, "-"), before)
        assert passes(make(before, before), gates) and not passes(data, gates)
        for name in data:
            damaged = data | {name: damage(copy.deepcopy(data[name]), rng)}
            assert not passes(damaged, gates), (seed, name)


@pytest.mark.parametrize(
    "damage", [drop_most_rows, cut_short, empty_the_values, wrap_the_values, misspell_a_key]
)
def test_a_wrong_call_in_one_trace_survives_damage(damage):
    expected = [{"id": n, "expected": [{"tool": f"t{n}", "args": {"n": n}}]} for n in range(8)]
    trace = [{"id": n, "trace": [{"tool": f"t{n}", "args": {"n": n + (n == 5)}}]} for n in range(8)]

    def calls(rows):
        return [
            call
            for row in rows
            for value in list(row.values())[1:]
            for call in (value if isinstance(value, list) else [value])
        ]

    for seed in range(8):
        for sides in (
            (damage(trace, random.Random(seed)), expected),
            (trace, damage(expected, random.Random(seed))),
        ):
            try:
                assert not evalsmith.check_tool_calls(*map(calls, sides)).passed
            except evalsmith.InputError:
                continue
