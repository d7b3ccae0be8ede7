"""The traces of a set of cases: JSON Lines or a list of `{id, trace}`, or a folder."""

from collections.abc import Collection, Iterator

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, REPORT_EVERY, Document, line_records
from evalsmith.files.sources import File, Source
from evalsmith.logs.reading import (
    explain,
    is_record,
    load_log,
    read_record,
    read_trace,
    split_format,
)
from evalsmith.logs.trace import NoAnswerError, ShapeError, Trace
from evalsmith.text import canonical, quote, sample

_SUFFIXES = (".json", *FORMAT_BY_SUFFIX)


def read_trials(source: Source, ids: Collection[str]) -> Iterator[tuple[str, Trace | None]]:
    """Each trial's case id and trace. The trace of an id that is not in `ids` is None, unread."""
    source, name = split_format(source)
    task = f"Checking {source.label}"
    if isinstance(source, File) and source.path.is_dir():
        files = list(_files_by_id(source))
        for done, (case_id, file) in enumerate(files):
            progress.report(task, done, len(files))
            yield case_id, _read_file(file, name) if case_id in ids else None
    elif lines := line_records(source, task, log=True):
        for place, record in lines:
            try:
                yield _recording(record, ids, name)
            except ShapeError as error:
                raise explain(error, Document(record, place)) from None
    else:
        document = load_log(source)
        records = document.value if isinstance(document.value, list) else [document.value]
        for index, record in enumerate(records):
            if index % REPORT_EVERY == 0:
                progress.report(task, index, len(records))
            try:
                yield _recording(record, ids, name)
            except ShapeError as error:
                within = (index,) if records is document.value else ()
                raise explain(error, document, within) from None


def _recording(record: object, ids: Collection[str], name: str | None) -> tuple[str, Trace | None]:
    if not isinstance(record, dict) or not is_record(record):
        given = f"an object with the keys {sample(record, 5)}" if type(record) is dict else None
        raise ShapeError(f"should be {{id, trace}}, not {given or quote(record)}.")
    given_id = record.get("id" if "trace" in record else "custom_id")
    if type(given_id) not in (str, int):
        raise ShapeError(f"`id` should be the id of a case, not {quote(given_id)}.")
    case_id = canonical(str(given_id))
    try:
        return case_id, read_record(record, name) if case_id in ids else None
    except NoAnswerError as error:
        return case_id, Trace(error=str(error))


def _files_by_id(folder: File) -> Iterator[tuple[str, File]]:
    """`ID.json` is a trial of that case, and so is each file in a folder named `ID`."""
    found = False
    for entry in folder.children():
        name = canonical(entry.path.name)
        if entry.path.is_dir():
            for file in entry.children():
                if file.path.is_dir():
                    raise InputError(f"{file.label}: is a folder. Put each trial in one file.")
                if file.suffix in _SUFFIXES:
                    found = True
                    yield name, file
        elif entry.suffix in _SUFFIXES:
            found = True
            yield name[: name.lower().rindex(entry.suffix)], entry
    if not found:
        raise InputError(f"{folder.label}: holds no trace. Save each as ID.json or ID.jsonl.")


def _read_file(file: File, name: str | None) -> Trace:
    document = load_log(file)
    try:
        return read_trace(document.value, name)
    except NoAnswerError as error:
        return Trace(error=str(error))
    except ShapeError as error:
        raise explain(error, document) from None
