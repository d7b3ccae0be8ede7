"""The traces of a set of cases: JSON Lines or a list of `{id, trace}`, or a folder."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, REPORT_EVERY, Document, line_records
from evalsmith.files.sources import File, Source
from evalsmith.text import canonical, quote, sample
from evalsmith.traces.reading import explain, is_row, load_log, load_trace, read_row, split_format
from evalsmith.traces.shapes import ShapeError
from evalsmith.traces.trace import Trace

_SUFFIXES = (".json", *FORMAT_BY_SUFFIX)


def read_trials(source: Source, ids: Collection[str]) -> Iterator[tuple[str, Trace | None]]:
    """Each trial's case id and trace. The trace of an id that is not in `ids` is None, unread."""
    source, name = split_format(source)
    task = f"Checking {source.label}"
    if isinstance(source, File) and source.is_folder():
        files = list(_files_by_id(source))
        for done, (case_id, file) in enumerate(files):
            progress.report(task, done, len(files))
            yield case_id, load_trace(replace(file, format=name)) if case_id in ids else None
    elif lines := line_records(source, task, log=True):
        for place, row in lines:
            try:
                yield _read_trial(row, ids, name)
            except ShapeError as error:
                raise explain(error, Document(row, place)) from None
    else:
        document = load_log(source)
        rows = document.value if isinstance(document.value, list) else [document.value]
        for index, row in enumerate(rows):
            if index % REPORT_EVERY == 0:
                progress.report(task, index, len(rows))
            try:
                yield _read_trial(row, ids, name)
            except ShapeError as error:
                within = (index,) if rows is document.value else ()
                raise explain(error, document, within) from None


def _read_trial(row: object, ids: Collection[str], name: str | None) -> tuple[str, Trace | None]:
    if not isinstance(row, dict) or not is_row(row):
        given = f"an object with the keys {sample(row, 5)}" if type(row) is dict else None
        raise ShapeError(f"should be {{id, trace}}, not {given or quote(row)}.")
    given_id = row.get("custom_id" if "custom_id" in row and "trace" not in row else "id")
    if type(given_id) not in (str, int):
        raise ShapeError(f"`id` should be the id of a case, not {quote(given_id)}.")
    case_id = canonical(str(given_id))
    return case_id, read_row(row, name) if case_id in ids else None


def _files_by_id(folder: File) -> Iterator[tuple[str, File]]:
    """`ID.json` is a trial of that case, and so is each file in a folder named `ID`."""
    found = False
    for entry in folder.children():
        name = canonical(entry.path.name)
        if entry.is_folder():
            for file in entry.children():
                if file.is_folder():
                    raise InputError(f"{file.label}: is a folder. Put each trial in one file.")
                if file.suffix in _SUFFIXES:
                    found = True
                    yield name, file
        elif entry.suffix in _SUFFIXES:
            found = True
            yield name[: name.lower().rindex(entry.suffix)], entry
    if not found:
        raise InputError(f"{folder.label}: holds no trace. Save each as ID.json or ID.jsonl.")
