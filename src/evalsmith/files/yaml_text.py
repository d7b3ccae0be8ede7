"""YAML 1.2 as plain JSON values, with the line of each key."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from evalsmith import limits
from evalsmith.base import KeyPath
from evalsmith.errors import InputError
from evalsmith.files.json_text import too_deep
from evalsmith.text import clip, quote, well_formed

_MOST_REMEMBERED = 200_000
_TAG = "tag:yaml.org,2002:"
# Anything else that YAML calls a number (007, 0x1F, 1_000, .nan) stays text, as ids must.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,300})")
_DECIMAL = re.compile(r"[-+]?([0-9]*\.[0-9]+|[0-9]+\.?)([eE][-+]?[0-9]+)?")


def parse_yaml(text: str, label: str) -> tuple[Any, Callable[[KeyPath], int]]:
    """The value, and a function from a key path to its line."""
    try:
        root = (_remembered if len(text) <= _MOST_REMEMBERED else _compose)(text)
        if root is None:
            raise InputError(f"{label}: holds only comments.")
        value = _Builder(label).build(root, 0, aliased=False)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, label) from None
    except RecursionError:
        raise too_deep(label) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        problem = clip(str(error).partition("\n")[0])
        raise InputError(f"{label}: is not valid YAML: {problem}.") from None
    return value, lambda path: _line_of(root, path)


def _compose(text: str) -> Node | None:
    yaml = YAML(typ="safe", pure=True)
    yaml.composer.warn_double_anchors = False
    root: Node | None = yaml.compose(text)
    return root


# Parsing is slow, and earlier commits mostly have the same cases as today's.
_remembered = lru_cache(maxsize=4)(_compose)


def _syntax_error(error: MarkedYAMLError, text: str, label: str) -> InputError:
    mark = error.problem_mark or error.context_mark
    nearby = "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1])
    if ":\u00a0" in nearby:
        problem = "a no-break space follows a colon. Type an ordinary space"
    elif "'\\t'" in str(error.problem):
        problem = "a tab is used to indent. Use spaces"
    elif "another document" in str(error.problem):
        problem = "--- starts a second document. Remove it"
    else:
        problem = clip(str(error.problem or error.context), 120)
    return InputError(f"{label}:{mark.line + 1}: is not valid YAML: {problem}.")


class _Builder:
    """Turns nodes into values, counting what aliases expand to."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.seen: set[int] = set()
        self.expanded = 0

    def build(self, node: Node, depth: int, *, aliased: bool) -> Any:
        if depth > limits.NESTING_DEPTH:
            raise too_deep(self.label)
        if node.anchor is not None:
            aliased = aliased or id(node) in self.seen
            self.seen.add(id(node))
        self.expanded += aliased
        if self.expanded > limits.YAML_ALIAS_VALUES:
            raise InputError(
                f"{self.label}: its aliases expand to more than the limit of "
                f"{limits.YAML_ALIAS_VALUES:,} values."
            )
        if not str(node.tag).startswith(_TAG):
            raise self.refuse(node, f"the tag {quote(str(node.tag))} is not read. Quote the value")
        if isinstance(node, SequenceNode):
            return [self.build(item, depth + 1, aliased=aliased) for item in node.value]
        if isinstance(node, MappingNode):
            return self.mapping(node, depth, aliased=aliased)
        return _scalar(str(node.tag).removeprefix(_TAG), node.value)

    def mapping(self, node: MappingNode, depth: int, *, aliased: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, "a key should be text. Put it in quotes")
            value = self.build(child, depth + 1, aliased=aliased)
            if key.tag == _TAG + "merge":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self.refuse(key, "<< merges only objects")
                    inherited = base | inherited
            elif key.value in own:
                raise self.refuse(key, f"the key {quote(key.value)} is given twice. Keep one")
            else:
                own[key.value] = value
        return inherited | own

    def refuse(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self.label}:{node.start_mark.line + 1}: {problem}.")


def _scalar(kind: str, text: str) -> object:
    if kind == "null":
        return None
    if kind == "bool":
        return text.lower() in ("true", "yes", "y", "on")
    if kind == "int" and _INTEGER.fullmatch(text):
        return int(text)
    if kind == "float" and _DECIMAL.fullmatch(text):
        return float(text)
    # A pair of \u escapes is one character, as in JSON; half a pair is replaced.
    return well_formed(text)


def _line_of(node: Node, path: KeyPath) -> int:
    line: int = node.start_mark.line
    for step in path:
        if isinstance(node, SequenceNode) and isinstance(step, int):
            marker = node = node.value[step]
        elif isinstance(node, MappingNode):
            found = [pair for pair in node.value if pair[0].value == step]
            if not found:
                break
            marker, node = found[0]
        else:
            break
        line = marker.start_mark.line
    return line + 1
