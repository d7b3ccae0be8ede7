"""A section's `record`: what to call, and what its answers depend on."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from evalsmith import limits
from evalsmith.base import WHOLE, Input
from evalsmith.base.inputs import one_or_more
from evalsmith.text import quote

PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
TARGETS = ("python", "command", "http")

Trials = Annotated[int, Field(ge=1, le=limits.TRIALS), WHOLE]
Concurrency = Annotated[int, Field(ge=1, le=limits.RECORD_CONCURRENCY), WHOLE]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)


class HttpOptions(Input):
    url: str = Field(description="The endpoint. ${NAME} is a variable of the environment.")
    method: Literal["POST", "PUT", "GET"] = "POST"
    headers: dict[str, str] = Field({}, description='As in {Authorization: "Bearer ${TOKEN}"}.')
    body: Any = Field(
        "{{input}}", description='JSON in which "{{input}}" stands for the query or the input.'
    )
    output: str | None = Field(
        None, description="A JSON pointer to the answer, as in /reply. Default: the whole response."
    )
    retries: Annotated[int, WHOLE] = Field(
        4, ge=0, le=20, description="How often to ask again after 429 or 503."
    )

    @field_validator("headers", mode="before")
    @classmethod
    def _headers_are_text(cls, headers: object) -> object:
        # The usual messages would quote the value, which may be a secret.
        if not isinstance(headers, dict) or not all(type(v) is str for v in headers.values()):
            raise ValueError('should be {NAME: "VALUE"}, with each value in quotes.')
        return headers

    @model_validator(mode="after")
    def _sends_the_input(self) -> Self:
        if self.output is not None and not self.output.startswith("/"):
            raise ValueError(
                f"`output` should be a JSON pointer such as /reply, not {quote(self.output)}."
            )
        if self.method == "GET" and "body" in self.model_fields_set:
            raise ValueError("a GET request has no `body`. Put {{input}} in the `url`.")
        sent = [self.url, None if self.method == "GET" else self.body]
        names = [name for text in _texts_in(sent) for name in PLACEHOLDER.findall(text)]
        if not any(name.partition(".")[0] in ("input", "messages") for name in names):
            raise ValueError('no request would hold the input. Put "{{input}}" in the `body`.')
        return self


def _function_name(name: str) -> str:
    module, _, function = name.partition(":")
    parts = [*module.split("."), *function.split(".")]
    if module.endswith(".py") or not all(part.isidentifier() for part in parts):
        raise ValueError(
            f"should be MODULE:FUNCTION, as in app.search:retrieve for app/search.py, not "
            f"{quote(name)}."
        )
    return name


def _words(command: object) -> object:
    if isinstance(command, str):
        raise ValueError("should be a list, as in [node, agent.mjs]. No shell is started.")
    if isinstance(command, list):
        return [str(word) if type(word) in (int, float) else word for word in command]
    return command


_Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Path = Annotated[_Word, Field(min_length=1)]

FunctionName = Annotated[str, AfterValidator(_function_name)]
_Command = Annotated[list[_Word], Field(min_length=1), BeforeValidator(_words)]


class Price(Input):
    """In dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


def _endpoints(replay: object) -> object:
    return replay if type(replay) is not bool else {} if replay else None


_Replay = Annotated[
    dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] | None,
    BeforeValidator(_endpoints, json_schema_input_type=bool | dict[str, str] | None),
]


class RecordOptions(Input):
    python: FunctionName | None = Field(
        None, description="A function to call with each input, as MODULE:FUNCTION."
    )
    args: dict[str, Any] | list[Any] | None = Field(
        None, description="Settings for the target: a function's arguments, or {{args.NAME}}."
    )
    interpreter: _Path | None = Field(
        None, description="The Python that runs the function. Default: the project's own."
    )
    command: _Command | None = Field(
        None, description="A program and its arguments. It reads stdin and answers on stdout."
    )
    http: HttpOptions | None = Field(None, description="An endpoint to send each input to.")
    sources: (
        Annotated[
            list[_Path],
            Field(min_length=1),
            BeforeValidator(one_or_more, json_schema_input_type=str | list[str]),
        ]
        | None
    ) = Field(None, description="What the answers depend on. Default: every file that git tracks.")
    setup: _Command | None = Field(None, description="A command to run once, before any call.")
    reset: FunctionName | _Command | None = Field(
        None, description="A function or a command to run before each trial."
    )
    public: list[str] = Field([], description="Variables that look secret, but are not.")
    replay: _Replay = Field(
        None, description="Reuse the model's replies: true, or more endpoints as {VARIABLE: URL}."
    )
    prices: dict[str, Price] = Field({}, description="For `replay`, by the model's name.")
    trials: Trials = Field(1, description="How many times each case is tried.")
    concurrency: Concurrency = Field(
        4, description="How many calls run at once. With `reset`, the default is 1."
    )
    per_minute: float | None = Field(None, gt=0, description="The most calls to start a minute.")
    timeout_seconds: Seconds = Field(
        300, description="When a call is stopped and counts as failed."
    )

    @model_validator(mode="after")
    def _at_most_one_target(self) -> Self:
        named = [name for name in TARGETS if getattr(self, name) is not None]
        if len(named) > 1:
            raise ValueError(f"has both `{named[0]}` and `{named[1]}`. Keep one.")
        if named and not self.python and isinstance(self.args, list):
            raise ValueError("a list of `args` goes only with `python`. Give each a name.")
        if self.http and self.replay is not None:
            raise ValueError(
                "an `http` target cannot be redirected, so `replay` cannot see its model. Record "
                "the function behind it with `python`."
            )
        if named and self.prices and self.replay is None:
            raise ValueError("`prices` goes only with `replay`, which counts the tokens.")
        return self

    @property
    def has_target(self) -> bool:
        return any(getattr(self, name) is not None for name in TARGETS)

    def target(self) -> dict[str, Any]:
        """The options that decide what a call answers. Recordings hold their hash."""
        if self.python:
            target: dict[str, Any] = {"python": [self.python, self.args]}
        elif http := self.http:
            target = {"http": [http.method, http.url, http.headers, http.body, http.output]}
        else:
            target = {"command": self.command}
        optional = {
            "args": None if self.python else self.args,
            "setup": self.setup,
            "reset": self.reset,
            "replay": self.replay is not None and [self.replay],
            "prices": {model: [price.input, price.output] for model, price in self.prices.items()},
        }
        return target | {name: value for name, value in optional.items() if value}

    @property
    def calls_at_once(self) -> int:
        """A reset would undo what the trials beside it are doing."""
        return 1 if self.reset and "concurrency" not in self.model_fields_set else self.concurrency
