"""`evalsmith.record`: call a function in this process, for tests and notebooks."""

import asyncio
import copy
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any

from anyio.from_thread import start_blocking_portal

from evalsmith.api import Data, PathLike, folder_of, options_of
from evalsmith.base import parse
from evalsmith.base.redaction import Secrets
from evalsmith.cases.case import AgentCase, GoldenCase, is_sheet
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, load
from evalsmith.files.sources import File, Folder, Source
from evalsmith.recorder.answers import Conversation, Outcome, Reader, reply_fields
from evalsmith.recorder.target import Reply, TrialId, timed_out
from evalsmith.recorder.trials import FirstCalls, in_rounds
from evalsmith.recorder.worker import attempt, open_parameters
from evalsmith.store.options import RecordOptions
from evalsmith.store.recording import FORMAT_VERSION
from evalsmith.suite.recordings import Kind, case_inputs, plain_cases, query_texts
from evalsmith.text import camel_case, quote
from evalsmith.traces.plain import to_plain

# The keys that only an agent's case has, as a file or as Python spells them.
_OWN_NAMES = AgentCase.model_fields.keys() - GoldenCase.model_fields.keys() - {"expected"}
_CALL_RULES = {*_OWN_NAMES, *map(camel_case, _OWN_NAMES)}


def record(
    function: Callable[..., Any],
    cases: Data,
    trials: int = 1,
    *,
    kind: Kind | None = None,
    concurrency: int = 1,
    timeout_seconds: float | None = None,
    root: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Call `function`, plain or async, with each case's input or each query's text.

    The rows serve as `traces`, as `candidate` or as a `run`. `kind` says which, if the cases do
    not show it. Raises RecordError if the first calls all fail.
    """
    if not callable(function):
        raise InputError(f"function: should be a function, not {quote(function)}.")
    options_of(RecordOptions, locals())
    source = folder_of(root).source(cases, "cases")
    kind = _kind_of(source) if kind is None else parse(Kind, kind, "kind")
    if kind == "retrieval" and trials > 1:
        raise InputError("trials: a run has one ranking for each query. Leave it at 1.")
    is_run = kind == "retrieval"
    inputs = _query_texts(source) if is_run else case_inputs(plain_cases(source), source.label)
    if not is_run and is_sheet(source) and any(isinstance(i, dict) for i in inputs.values()):
        raise InputError(
            f"{source.label}: has no `input` column, so the function would be given the expected "
            "answers too. Name one `input`, or record through a suite with its checks."
        )
    calls, rows = in_rounds(inputs, trials), {}
    first = FirstCalls(getattr(function, "__name__", "function"), calls)
    reader, parameters = Reader(kind, Secrets(os.environ)), open_parameters(function, 1)
    # The caller's thread may have a loop already, as in a notebook.
    with start_blocking_portal() as portal:

        def run(work: Awaitable[Any]) -> Any:
            return portal.call(asyncio.wait_for, work, timeout_seconds)

        def answer(call: TrialId) -> Outcome:
            conversation = Conversation(inputs[call.id], reader)
            for request in conversation.requests():
                value, history, session = copy.deepcopy(request)
                offered = {"history": history, "session": session}
                given = partial(function, value, **{n: offered[n] for n in parameters & {*offered}})
                work = partial(attempt, given, run, to_plain, kind == "prompts")
                conversation.add(Reply(**reply_fields(json.dumps(_within(timeout_seconds, work)))))
            return conversation.outcome()

        with _outcomes(answer, calls, concurrency) as outcomes:
            for call, outcome in zip(calls, outcomes, strict=True):
                rows[call] = reader.row(call.id, outcome) | {"recorded": {"format": FORMAT_VERSION}}
                first.note(call, outcome)
    return [rows[TrialId(row_id, trial)] for row_id in inputs for trial in range(1, trials + 1)]


def _kind_of(source: Source) -> Kind:
    """Cases have an `input`, and an agent's have calls or rules about them too."""
    if isinstance(source, File):
        is_document = source.suffix in (".json", *FORMAT_BY_SUFFIX)
        value = load(source).value if is_document and not source.columns else None
    else:
        value = source.value
    listed = value if isinstance(value, list | tuple) else [value]
    cases = [case for case in listed if isinstance(case, Mapping) and "id" in case]
    if not any(case.keys() & {"input", "turns", "checks", "expected"} for case in cases):
        return "retrieval"
    turns = (case["turns"] for case in cases if isinstance(case.get("turns"), list))
    cases += [turn for listed in list(turns) for turn in listed if isinstance(turn, Mapping)]
    is_agent = any(
        isinstance(case.get("expected"), list | tuple) or not _CALL_RULES.isdisjoint(case)
        for case in cases
    )
    return "agent" if is_agent else "prompts"


def _query_texts(source: Source) -> dict[str, str]:
    from evalsmith.retrieval.labels.files import question_set, read_rows
    from evalsmith.retrieval.labels.side_files import read_queries
    from evalsmith.retrieval.loader import Loader
    from evalsmith.retrieval.readers.roles import QRELS

    if read_rows(source, QRELS) or question_set(source):
        loader = Loader(Folder())
        return query_texts(loader.queries(None, loader.labels(source)))
    return query_texts(read_queries(source))


def _within(seconds: float | None, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A coroutine that overruns is cancelled. A plain call cannot be, and is left to itself."""
    if seconds is None:
        return work()
    result: dict[str, Any] = {}
    thread = Thread(target=lambda: result.update(work()), daemon=True)
    thread.start()
    thread.join(seconds)
    return result if result and result["seconds"] < seconds else timed_out(seconds)._asdict()


@contextmanager
def _outcomes(
    answer: Callable[[TrialId], Outcome], calls: list[TrialId], concurrency: int
) -> Iterator[Iterator[Outcome]]:
    """One call at a time stays on the caller's thread, to which a connection may be tied."""
    if concurrency == 1:
        yield map(answer, calls)
        return
    pool = ThreadPoolExecutor(concurrency)
    try:
        yield pool.map(answer, calls)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
