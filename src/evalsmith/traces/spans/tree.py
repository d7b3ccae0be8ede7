"""The spans that are about the agent, and how they nest."""

from dataclasses import dataclass

from evalsmith.text import sample
from evalsmith.traces.shapes import ShapeError
from evalsmith.traces.spans.conventions import CONVERSATION, Kind, is_gen_ai, kind_of
from evalsmith.traces.spans.exports import Span


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    kind: Kind
    parent: "Node | None" = None
    # Whether it lies inside a tool or a guardrail, where it cannot give the run's answer.
    is_inner: bool = False
    # The nearest model span around it, unless a tool or an agent lies between.
    wrapper: "Node | None" = None


def nodes_of(spans: list[Span]) -> list[Node]:
    """The spans of one run, each after those around it. An export may hold a span twice."""
    by_id = {(span.trace, span.id or at): span for at, span in enumerate(spans)}
    children: dict[Span | None, list[Span]] = {}
    for span in by_id.values():
        children.setdefault(by_id.get((span.trace, span.parent)), []).append(span)
    nodes: list[Node] = []
    pending: list[tuple[Span, Node | None]] = [(span, None) for span in children.pop(None, [])]
    for span, around in pending:
        if kind := kind_of(span):
            around = _node(span, kind, around)
            nodes.append(around)
        pending += [(child, around) for child in children.pop(span, [])]
    if children:
        raise ShapeError("some spans are their own ancestors, so the export is damaged.")
    _require_one_run(nodes)
    return nodes


def _node(span: Span, kind: Kind, parent: Node | None) -> Node:
    if parent is None:
        return Node(span, kind)
    wrapper = {"model": parent, "step": parent.wrapper}.get(parent.kind)
    return Node(span, kind, parent, parent.is_inner or parent.kind in ("tool", "aside"), wrapper)


def _require_one_run(nodes: list[Node]) -> None:
    if not any(node.kind in ("model", "tool") or is_gen_ai(node.span) for node in nodes):
        raise ShapeError(
            "no span has a gen_ai.* attribute, or is a model's or a tool's in the OpenInference, "
            "Langfuse or MLflow conventions, so the agent's calls are not in it."
        )
    conversations: dict[str, object] = {}
    for span in (node.span for node in nodes):
        conversations[span.trace] = conversations.get(span.trace) or span.get(*CONVERSATION)
    if len({str(conversation or trace) for trace, conversation in conversations.items()}) > 1:
        raise ShapeError(
            f"the export holds {len(conversations):,} traces ({sample(conversations, 2)}) that "
            "share no gen_ai.conversation.id or session.id. Export one run to a file."
        )
