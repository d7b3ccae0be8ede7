"""Live objects as JSON data."""

import ast
import dataclasses
import datetime
import enum
import itertools
import json
import subprocess
import sys
from collections import OrderedDict, namedtuple
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr

import evalsmith
from evalsmith.traces import plain
from evalsmith.traces.plain import to_plain


class Colour(enum.StrEnum):
    RED = "red"


class Document(BaseModel, extra="allow"):
    text: str = Field(alias="content")
    scratch: int = Field(0, exclude=True)


class Client:
    api_key = "SECRET"


@dataclasses.dataclass
class Result:
    args: dict
    client: object
    api_key: str = "SECRET"
    headers: object = None
    key: object = None
    _session: str = "SECRET"


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (
            {1: (2, {"b", "a"}), None: OrderedDict(x=Colour.RED)},
            {"1": [2, ["a", "b"]], "null": {"x": "red"}},
        ),
        ({"ids": {7: 0.5}}, {"ids": {"7": 0.5}}),
        (Document(content="a", page=2), {"text": "a", "page": 2}),
        (RootModel[list[int]]([1]), [1]),
        (
            [np.float32(0.5), np.int64(2), np.bool_(True), np.eye(1), np.str_("a")],
            [0.5, 2, True, [[1.0]], "a"],
        ),
        ((SimpleNamespace(id=n) for n in range(2)), [{"id": 0}, {"id": 1}]),
        (namedtuple("Hit", "id score")("a", 1), {"id": "a", "score": 1}),
        (
            [datetime.date(2020, 1, 2), Decimal("1.10"), b"{}", b"\xff"],
            ["2020-01-02", "1.10", "{}", "/w=="],
        ),
        (ValueError("boom"), {"trace": None, "error": "ValueError: boom"}),
        ({"messages": [], "client": Client()}, {"messages": [], "client": None}),
    ],
)
def test_objects_become_json_data(value, data):
    assert json.dumps(to_plain(value)) == json.dumps(data)


def test_secrets_are_left_out_but_a_tools_arguments_are_whole():
    args = {"password": "p", "headers": {"a": "b"}}
    result = Result(args, Client(), headers={"Authorization": "SECRET"}, key=SecretStr("SECRET"))
    assert to_plain(result) == {"args": args, "client": None, "key": None}


def test_a_stream_that_hangs_off_an_object_is_not_used_up():
    stream = iter([1])
    to_plain(Result({}, stream))
    assert list(stream) == [1]


async def events():
    yield 1


def holding_itself():
    loop = []
    loop += [loop, loop]
    return loop


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Client, "Client is not known"),
        (events, "Await it"),
        (itertools.count, "limit of 1,000,000 items"),
        (holding_itself, "nested deeper"),
    ],
)
def test_what_has_no_data_is_refused(make, message):
    with pytest.raises(evalsmith.InputError, match=message):
        evalsmith.check_tool_calls(make(), [])


def test_the_module_runs_without_any_package_and_has_old_syntax():
    ast.parse(Path(plain.__file__).read_text(encoding="utf-8"), feature_version=(3, 9))
    code = f"import runpy; print(runpy.run_path({plain.__file__!r})['to_plain']((1, {{2}})))"
    done = subprocess.run([sys.executable, "-IS", "-c", code], capture_output=True, check=True)
    assert done.stdout.strip() == b"[1, [2]]"
