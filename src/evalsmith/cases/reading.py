"""Read the trials of a set of cases: agents' traces, or a model's outputs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalsmith import progress
from evalsmith.base import KeyPath
from evalsmith.base.json_values import as_text
from evalsmith.errors import InputError
from evalsmith.files import tables
from evalsmith.files.documents import Document, load
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Source
from evalsmith.store.recording import is_checksummed, sample_ids
from evalsmith.text import canonical, quote, sample, well_formed
from evalsmith.traces.rows import ROW_FIELDS, from_row, is_plain_row, with_row_fields
from evalsmith.traces.shapes import ShapeError
from evalsmith.traces.trace import Trace

_VOCABULARY = {
    "id": ("id", "caseid", "customid", "testid"),
    "output": ("output", "outputs", "modeloutput", "response", "completion", "prediction"),
}
_FIGURES = ("tokens", "seconds", "cost")
_TABLE_VOCABULARY = _VOCABULARY | {name: (name,) for name in ("error", *_FIGURES)}
_ROW_KEYS = ROW_FIELDS - {"answer"}
_ROW_EXTRAS = _ROW_KEYS - {"output"}
_NO_ERROR = ("", "none", "null", "nan", "na", "n/a", "false", "0", "-")
_TABLE_FORMATS = ("csv", "tsv", "xlsx")
_FORMATS = ("json", "jsonl", "yaml", *_TABLE_FORMATS)
_NAME_THEM = "Name them `id` and `output`, or set `columns: {id: NAME, output: NAME}`."


TrialRows = Iterator[tuple[str, Trace | None]]
# An output's samples, and whether they were given as a list. One without an answer is missing.
_Output = tuple[list[Trace], bool]


class Trials(ABC):
    """One side's trials."""

    def __init__(self, source: Source) -> None:
        self.source, self.label = source, source.label
        # Of outputs that were read: the ids that have a list of samples, and each id's first error.
        self.listed: set[str] = set()
        self.errors: dict[str, str] = {}

    @abstractmethod
    def read(self, ids: Collection[str]) -> TrialRows:
        """Each trial's case id and trace. An id that is not in `ids` has None."""

    def is_whole(self) -> bool:
        """Whether checksums show that no row was lost."""
        return is_checksummed(self.source)

    def sample_ids(self) -> dict[str, str]:
        """By case. Two sides have the same one only if their trials are the very same samples."""
        return sample_ids(self.source)


class TraceFile(Trials):
    """JSON Lines or a list of `{id, trace}`, or a folder. It is read a trial at a time."""

    def read(self, ids: Collection[str]) -> TrialRows:
        # The readers of every provider's logs are slow to load, and plain outputs need none.
        from evalsmith.traces.reading import read_trials

        return read_trials(self.source, ids)


class OutputFile(Trials):
    """Outputs by case id, rows of `{id, output}` or a batch's results. It is read whole."""

    def read(self, ids: Collection[str]) -> TrialRows:
        samples: dict[str, list[Trace]] = {}
        for case_id, (traces, is_list) in _outputs(self.source):
            if (known := samples.setdefault(case_id, traces)) is not traces:
                known += traces
            if is_list or known is not traces:
                self.listed.add(case_id)
        for done, case_id in enumerate(ids):
            if done % 1000 == 0:
                progress.report("Checking outputs", done, len(ids))
            for trace in samples.pop(case_id, ()):
                if trace.error:
                    self.errors.setdefault(case_id, trace.error)
                yield case_id, trace
        yield from dict.fromkeys(samples).items()


def _outputs(source: Source) -> Iterator[tuple[str, _Output]]:
    columns = None
    if isinstance(source, File):
        source.check_format(_FORMATS)
        if (source.format or source.suffix[1:]) in _TABLE_FORMATS:
            return _table_rows(source)
        columns, source = source.columns, replace(source, columns=None)
    # Rows are written by programs, which put NaN where a figure is unknown.
    document = load(source, log=isinstance(source, File) and source.suffix in (".jsonl", ".ndjson"))
    if isinstance(document.value, list):
        return _record_rows(document, columns)
    if not isinstance(document.value, Mapping):
        raise InputError(
            f"{document.label}: should be an object of outputs by case id, or rows of "
            f"{{id, output}}, not {quote(document.value)}."
        )
    if columns is not None:
        raise InputError(f"{document.label}: `columns` applies only to rows. Remove it.")
    return (
        (canonical(key), ([Trace(answer=well_formed(value))], False))
        if key and type(key) is type(value) is str
        else (_case_id(key, document, (key,)), _keyed_output(value, document, (key,)))
        for key, value in document.value.items()
    )


def _case_id(value: object, document: Document, path: KeyPath) -> str:
    if type(value) is int or (isinstance(value, str) and value):
        return canonical(as_text(value))
    raise InputError(f"{document.place(path)}: a case id should be text, not {quote(value)}.")


def _keyed_output(value: Any, document: Document, path: KeyPath) -> _Output:
    """Under its id may stand the output itself, or a row with `output` and `error` or figures."""
    if isinstance(value, dict) and {"output"} < value.keys() <= _ROW_KEYS:
        return _with_row(_output(value["output"], document, path), value)
    return _output(value, document, path)


def _with_row(output: _Output, row: Mapping[str, Any]) -> _Output:
    if _ROW_EXTRAS.isdisjoint(row):
        return output
    return [with_row_fields(trace, row) for trace in output[0]], output[1]


def _output(value: object, document: Document, path: KeyPath) -> _Output:
    if isinstance(value, str):
        return [Trace(answer=well_formed(value))], False
    # The readers of every provider's logs are loaded only for outputs that may be one.
    from evalsmith.traces.answers import read_answers
    from evalsmith.traces.plain import to_plain

    try:
        value = to_plain(value)
        if (traces := read_answers(value)) is not None:
            return traces, len(traces) > 1
        if isinstance(value, list) and value:
            return [trace for item in value for trace in _samples(item)], True
        return _samples(None if value == [] else value), False
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{document.place(path)}: the output {quote(path[0])}: {error}") from None


def _samples(value: object) -> list[Trace]:
    from evalsmith.traces.answers import read_answers

    # pandas writes NaN into an empty cell.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return [Trace()]
    return (None if isinstance(value, str) else read_answers(value)) or [
        Trace(answer=as_text(value))
    ]


def _record_rows(document: Document, columns: object) -> Iterator[tuple[str, _Output]]:
    keys_by_shape: dict[tuple[Any, ...], dict[str, Any]] = {}
    has_outputs = False
    for index, row in enumerate(document.value):
        if not isinstance(row, dict):
            raise InputError(
                f"{document.place((index,))}: row {index + 1} should be {{id, output}}, "
                f"not {quote(row)}."
            )
        if (traces := _traces_in(row, columns, document, index)) is not None:
            case_id = row["id" if "recorded" in row else "custom_id"]
            output = traces or [Trace()], len(traces) > 1
            has_outputs = True
        else:
            shape = tuple(row)
            if shape not in keys_by_shape:
                keys_by_shape[shape] = _keys_of(row, columns, document.place((index,)))
            keys = keys_by_shape[shape]
            # A row such as {id, error} records a call that gave no output.
            case_id, value = row[keys["id"]], row[keys["output"]] if "output" in keys else None
            output = _with_row(_output(value, document, (index,)), row)
            has_outputs = has_outputs or "output" in keys or "error" in row
        yield _case_id(case_id, document, (index,)), output
    if document.value and not has_outputs:
        keys_seen = sample(list(document.value[0]), 8)
        raise InputError(f"{document.label}: no row has an output, only {keys_seen}. {_NAME_THEM}")


def _traces_in(row: Any, columns: object, document: Document, index: int) -> list[Trace] | None:
    """The trials of a row that `record` or a provider's batch wrote."""
    if "recorded" in row and "id" in row and is_plain_row(row):
        try:
            return [from_row(row)]
        except ShapeError as error:
            raise InputError(f"{document.place((index,))}: {error}") from None
    if "custom_id" in row and "recorded" not in row and columns is None:
        from evalsmith.traces.answers import batch_answers

        return batch_answers(row)
    return None


def _keys_of(row: dict[Any, Any], columns: object, place: str) -> dict[str, Any]:
    names = list(row)
    if isinstance(columns, list):
        raise InputError(f"{place}: has named keys, so `columns` should be {{role: key}}.")
    if "custom_id" in row and isinstance(row.get("response"), dict) and "body" in row["response"]:
        raise InputError(f"{place}: is a batch result, but not of a chat, response or completion.")
    roles = tables.assign_roles(names, _VOCABULARY, columns, place)
    if "output" not in roles and "trace" in names:
        roles["output"] = names.index("trace")
    if "id" not in roles:
        raise InputError(f"{place}: a row has no id, only {sample(names, 8)}. {_NAME_THEM}")
    return {role: names[at] for role, at in roles.items()}


def _table_rows(file: File) -> Iterator[tuple[str, _Output]]:
    # Git and Windows editors rewrite the line ends inside quoted fields too.
    text = read_text(file).replace("\r\n", "\n")
    header = _header(text, file)
    for line, cells in tables.rows_below(text, header, file.label):
        case_id = cells["id"].strip()
        if not case_id:
            raise InputError(f"{file.label}:{line}: the id is empty. Fill it in.")
        # A table cannot tell null from empty text, and the first is the safer reading.
        row: dict[str, Any] = {}
        if (error := cells.get("error", "").strip()).lower() not in _NO_ERROR:
            row["error"] = error
        for figure in cells.keys() & _FIGURES:
            with suppress(ValueError):
                # Semicolons separate the cells where a comma marks decimals.
                row[figure] = float(
                    cells[figure].replace(",", ".") if header.separator == ";" else cells[figure]
                )
        yield canonical(case_id), _with_row(([Trace(answer=cells["output"] or None)], False), row)


def _header(text: str, file: File) -> tables.Header:
    if isinstance(file.columns, list):
        if not set(file.columns) >= _VOCABULARY.keys():
            raise InputError(f"{file.label}: `columns` should list `id` and `output`.")
        separator = "\t" if (file.format or file.suffix[1:]) == "tsv" else ","
        roles = {role: file.columns.index(role) for role in _VOCABULARY}
        return tables.Header(0, separator, file.columns, roles)
    header = tables.find_header(text, _TABLE_VOCABULARY, file, {"id", "output"}.issubset)
    if header is None:
        raise InputError(f"{file.label}: no header names the id and output columns. {_NAME_THEM}")
    return header
