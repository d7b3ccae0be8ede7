"""`evalsmith.record`: call a function in this process, for tests and notebooks."""

import asyncio
import copy
import json
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any

from evalsmith.api.arguments import Data, PathLike, folder_of, options_of
from evalsmith.base import parse
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, load
from evalsmith.files.sources import File, Folder, Source
from evalsmith.recorder.answers import cleaned, reply_fields, row_of
from evalsmith.recorder.calls import Call, FirstCalls, Reply, in_rounds, timed_out
from evalsmith.recorder.redaction import Secrets
from evalsmith.recorder.worker import attempt
from evalsmith.store.options import RecordOptions
from evalsmith.suite.recordings import Kind, case_inputs, plain_cases, query_texts
from evalsmith.text import quote
from evalsmith.traces.plain import to_plain

_CALL_RULES = {"forbiddenTools", "maxCalls"}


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
    calls, rows = in_rounds(inputs, trials), {}
    first, secrets = FirstCalls(getattr(function, "__name__", "function"), calls), Secrets()
    with _event_loop(timeout_seconds) as run:

        def answer(call: Call) -> Reply:
            given = partial(function, copy.deepcopy(inputs[call.id]))
            work = partial(attempt, given, run, to_plain, kind == "prompts")
            fields = _within(timeout_seconds, work)
            return Reply(**reply_fields(json.dumps(fields)))

        with _replies(answer, calls, concurrency) as replies:
            for call, given in zip(calls, replies, strict=True):
                reply = cleaned(given, kind, None, secrets)
                rows[call] = row_of(call.id, reply, kind)
                first.note(call, reply)
    return [rows[Call(row_id, trial)] for row_id in inputs for trial in range(1, trials + 1)]


def _kind_of(source: Source) -> Kind:
    """Cases have an `input`, and an agent's have calls or rules about them too."""
    if isinstance(source, File):
        is_document = source.suffix in (".json", *FORMAT_BY_SUFFIX)
        value = load(source).value if is_document and not source.columns else None
    else:
        value = source.value
    listed = value if isinstance(value, list | tuple) else [value]
    cases = [case for case in listed if isinstance(case, Mapping) and "id" in case]
    if not any("input" in case or "checks" in case or "expected" in case for case in cases):
        return "retrieval"
    is_agent = any(
        isinstance(case.get("expected"), list | tuple) or not _CALL_RULES.isdisjoint(case)
        for case in cases
    )
    return "agent" if is_agent else "prompts"


def _query_texts(source: Source) -> dict[str, str]:
    from evalsmith.retrieval.label_files import question_set
    from evalsmith.retrieval.loader import Loader
    from evalsmith.retrieval.question_rows import read_rows
    from evalsmith.retrieval.readers.roles import QRELS
    from evalsmith.retrieval.side_files import read_queries

    if read_rows(source, QRELS) or question_set(source):
        loader = Loader(Folder())
        return query_texts(loader.queries(None, loader.labels(source)))
    return query_texts(read_queries(source))


@contextmanager
def _event_loop(seconds: float | None) -> Iterator[Callable[[Coroutine[Any, Any, Any]], Any]]:
    """Runs coroutines on one loop in a thread of its own, since the caller may have a loop."""
    started: Future[asyncio.AbstractEventLoop] = Future()
    finished = asyncio.Event()

    async def serve() -> None:
        started.set_result(asyncio.get_running_loop())
        await finished.wait()

    thread = Thread(target=lambda: asyncio.run(serve()), name="evalsmith-record", daemon=True)
    thread.start()
    loop = started.result()
    try:
        yield lambda work: asyncio.run_coroutine_threadsafe(
            asyncio.wait_for(work, seconds), loop
        ).result()
    finally:
        loop.call_soon_threadsafe(finished.set)
        thread.join(1)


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
def _replies(
    answer: Callable[[Call], Reply], calls: list[Call], concurrency: int
) -> Iterator[Iterator[Reply]]:
    """One call at a time stays on the caller's thread, to which a connection may be tied."""
    if concurrency == 1:
        yield map(answer, calls)
        return
    pool = ThreadPoolExecutor(concurrency)
    try:
        yield pool.map(answer, calls)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
