"""A model's outputs by case id, from a mapping, from rows or from batch results."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from evalsmith.base import KeyPath
from evalsmith.base.json_values import as_text
from evalsmith.errors import InputError
from evalsmith.files import tables
from evalsmith.files.documents import Document, load
from evalsmith.files.reading import read_text
from evalsmith.files.sources import File, Source
from evalsmith.logs.batches import batch_samples
from evalsmith.text import canonical, quote, sample, well_formed

_VOCABULARY = {
    "id": ("id", "caseid", "customid", "testid"),
    "output": ("output", "outputs", "modeloutput", "response", "completion", "prediction"),
}
_TABLE_FORMATS = ("csv", "tsv")
_FORMATS = ("json", "jsonl", "yaml", *_TABLE_FORMATS)
_NAME_THEM = "Name them `id` and `output`, or set `columns: {id: NAME, output: NAME}`."


class Output(NamedTuple):
    """One text, or several samples. None stands for one that is missing."""

    samples: list[str | None]
    is_list: bool = False

    @property
    def first(self) -> str | None:
        return next((text for text in self.samples if text is not None), None)


MISSING = Output([None])


def read_outputs(source: Source) -> dict[str, Output]:
    columns = None
    if isinstance(source, File):
        source.check_format(_FORMATS)
        if (source.format or source.suffix[1:]) in _TABLE_FORMATS:
            return _gather(_table_rows(source))
        columns, source = source.columns, replace(source, columns=None)
    document = load(source)
    if isinstance(document.value, list):
        return _gather(_record_rows(document, columns))
    if not isinstance(document.value, Mapping):
        raise InputError(
            f"{document.label}: should be an object of outputs by case id, or rows of "
            f"{{id, output}}, not {quote(document.value)}."
        )
    if columns is not None:
        raise InputError(f"{document.label}: `columns` applies only to rows. Remove it.")
    outputs: dict[str, Output] = {}
    for key, value in document.value.items():
        case_id = _case_id(key, document, (key,))
        if case_id in outputs:
            raise InputError(f"{document.place((key,))}: {quote(key)} is given twice. Keep one.")
        outputs[case_id] = _output(value, document, (key,))
    return outputs


def _gather(rows: Iterator[tuple[str, Output]]) -> dict[str, Output]:
    """A repeated id is another sample."""
    groups: dict[str, list[Output]] = {}
    for case_id, output in rows:
        groups.setdefault(case_id, []).append(output)
    return {
        case_id: Output([text for output in group for text in output.samples], is_list=True)
        if len(group) > 1
        else group[0]
        for case_id, group in groups.items()
    }


def _case_id(value: object, document: Document, path: KeyPath) -> str:
    if type(value) is int or (isinstance(value, str) and value):
        return canonical(as_text(value))
    raise InputError(f"{document.place(path)}: a case id should be text, not {quote(value)}.")


def _output(value: object, document: Document, path: KeyPath) -> Output:
    if isinstance(value, str):
        return Output([well_formed(value)])
    try:
        if isinstance(value, list | tuple):
            samples = [None if item is None else as_text(item) for item in value]
            return Output(samples, is_list=True) if samples else MISSING
        return MISSING if value is None else Output([as_text(value)])
    except ValueError as error:
        raise InputError(f"{document.place(path)}: the output {quote(path[0])} {error}") from None


def _record_rows(document: Document, columns: object) -> Iterator[tuple[str, Output]]:
    keys_by_shape: dict[tuple[Any, ...], dict[str, Any]] = {}
    has_outputs = False
    for index, row in enumerate(document.value):
        if not isinstance(row, dict):
            raise InputError(
                f"{document.place((index,))}: row {index + 1} should be {{id, output}}, "
                f"not {quote(row)}."
            )
        if "custom_id" in row and columns is None and (samples := batch_samples(row)) is not None:
            case_id, value = row["custom_id"], samples[0] if len(samples) == 1 else samples
            has_outputs = True
        else:
            shape = tuple(row)
            if shape not in keys_by_shape:
                keys_by_shape[shape] = _keys_of(row, columns, document.place((index,)))
            keys = keys_by_shape[shape]
            # A row such as {id, error} records a call that gave no output.
            case_id, value = row[keys["id"]], row[keys["output"]] if "output" in keys else None
            has_outputs = has_outputs or "output" in keys
        yield _case_id(case_id, document, (index,)), _output(value, document, (index,))
    if document.value and not has_outputs:
        keys_seen = sample(list(document.value[0]), 8)
        raise InputError(f"{document.label}: no row has an output, only {keys_seen}. {_NAME_THEM}")


def _keys_of(row: dict[Any, Any], columns: object, place: str) -> dict[str, Any]:
    names = list(row)
    if isinstance(columns, list):
        raise InputError(f"{place}: has named keys, so `columns` should be {{role: key}}.")
    if "custom_id" in row and isinstance(row.get("response"), dict) and "body" in row["response"]:
        raise InputError(f"{place}: is a batch result, but not of a chat, response or completion.")
    roles = tables.assign_roles(names, _VOCABULARY, columns, place)
    if "id" not in roles:
        raise InputError(f"{place}: a row has no id, only {sample(names, 8)}. {_NAME_THEM}")
    return {role: names[at] for role, at in roles.items()}


def _table_rows(file: File) -> Iterator[tuple[str, Output]]:
    # Git and Windows editors rewrite the line ends inside quoted fields too.
    text = read_text(file).replace("\r\n", "\n")
    for line, cells in tables.rows_below(text, _header(text, file), file.label):
        case_id = cells["id"].strip()
        if not case_id:
            raise InputError(f"{file.label}:{line}: the id is empty. Fill it in.")
        # A table cannot tell null from empty text, and the first is the safer reading.
        yield canonical(case_id), Output([cells["output"] or None])


def _header(text: str, file: File) -> tables.Header:
    if isinstance(file.columns, list):
        if not set(file.columns) >= _VOCABULARY.keys():
            raise InputError(f"{file.label}: `columns` should list `id` and `output`.")
        separator = "\t" if (file.format or file.suffix[1:]) == "tsv" else ","
        roles = {role: file.columns.index(role) for role in _VOCABULARY}
        return tables.Header(0, separator, file.columns, roles)
    header = tables.find_header(text, _VOCABULARY, file, lambda roles: len(roles) == 2)
    if header is None:
        raise InputError(f"{file.label}: no header names the id and output columns. {_NAME_THEM}")
    return header
