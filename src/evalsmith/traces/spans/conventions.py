"""What a span is, and what it used, in each tracer's conventions.

The conventions are OpenTelemetry's GenAI, OpenInference, Langfuse, MLflow, OpenLLMetry and Vercel.
"""

import re
from typing import Literal

from evalsmith.traces.shapes import as_object, decoded, first
from evalsmith.traces.spans.exports import Span
from evalsmith.traces.usage import amount, tokens_in, total

# A "step" is any other part of the agent. An "aside" calls models that do not give the answer.
Kind = Literal["tool", "model", "agent", "aside", "step"]

KIND = (
    *("gen_ai.operation.name", "openinference.span.kind", "langfuse.observation.type"),
    *("mlflow.spanType", "traceloop.span.kind"),
)
TOOL_NAME = ("gen_ai.tool.name", "ai.toolCall.name")
CONVERSATION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
FINISH_REASON = (
    *("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"),
    *("ai.response.finishReason", "llm.finish_reason"),
)
# These hold what any traced function took and gave.
INPUT = ("input.value", "langfuse.observation.input", "mlflow.spanInputs", "traceloop.entity.input")
OUTPUT = (
    *("output.value", "langfuse.observation.output"),
    *("mlflow.spanOutputs", "traceloop.entity.output"),
)

_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("llm", "generation", "chat_model"), "model"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("guardrail", "evaluator", "reranker", "retriever"), "aside"),
    # These are no part of a run's conversation, and often have traces of their own.
    **dict.fromkeys(("create_agent", "embeddings", "embedding"), None),
}
_SIGNS_OF_A_MODEL = (
    "gen_ai.request.model",
    "gen_ai.output.messages",
    "ai.model.id",
    *FINISH_REASON,
)
_TOKENS = {
    "total_tokens": (
        *("gen_ai.usage.total_tokens", "llm.token_count.total"),
        *("llm.usage.total_tokens", "ai.usage.totalTokens"),
    ),
    "input_tokens": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        *("llm.token_count.prompt", "ai.usage.inputTokens", "ai.usage.promptTokens"),
    ),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        *("llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens"),
    ),
}
# LangGraph pauses and hands over by raising these, which some tracers take for failures.
_CONTROL_FLOW = re.compile(r"GraphInterrupt|ParentCommand|[(\[]Interrupt\(|Command\(")


def kind_of(span: Span) -> Kind | None:
    """None for a span that is not about the agent, such as an HTTP request's."""
    named = str(span.get(*KIND) or "").lower()
    kind = _KINDS.get(named, "step")
    if kind != "model" and (tool := span.get(*TOOL_NAME)):
        # Google ADK adds a span over the results of parallel calls.
        return None if tool == "(merged tools)" else "tool"
    if named:
        # LlamaIndex traces a model's helper methods as if they were requests.
        return "step" if kind == "model" and "._prepare_" in span.name else kind
    if not is_gen_ai(span) or str(span.get("ai.operationId")).startswith("ai.embed"):
        return None
    has_reply = any(key.startswith("gen_ai.completion.") for key in span.attributes)
    return "model" if has_reply or span.get(*_SIGNS_OF_A_MODEL) else "step"


def is_gen_ai(span: Span) -> bool:
    return any(key.startswith(("gen_ai.", "ai.")) for key in span.attributes)


def error_of(span: Span) -> str | None:
    """The first line of what went wrong, or None if nothing did."""
    if span.error is None and span.get("langfuse.observation.level") != "ERROR":
        return None
    raised = [event.get("exception.message") for event in span.events("exception")]
    texts = [*raised, span.error, span.get("langfuse.observation.status_message")]
    text = str(next(filter(None, texts), ""))
    return None if _CONTROL_FLOW.match(text) else text.partition("\n")[0]


def output_messages(span: Span) -> object:
    """GenAI's output messages, which are an attribute of the span or of one of its events."""
    details = span.events("gen_ai.client.inference.operation.details")
    logged = (event.get("gen_ai.output.messages") for event in details)
    return decoded(span.get("gen_ai.output.messages") or next(filter(None, logged), None))


def tokens_of(span: Span) -> float | None:
    if details := as_object(decoded(span.get("langfuse.observation.usage_details"))):
        # Langfuse's own keys are buckets that do not overlap.
        if "input" in details and "total" not in details:
            return total(map(amount, details.values())) or None
        return tokens_in(details)
    usage = span.get("mlflow.chat.tokenUsage")
    return tokens_in(usage or {name: span.get(*keys) for name, keys in _TOKENS.items()})


def cost_of(span: Span) -> float | None:
    details = as_object(decoded(span.get("langfuse.observation.cost_details", "mlflow.llm.cost")))
    stated = span.get("operation.cost", "gen_ai.usage.cost", "llm.cost.total")
    return amount(first(details, "total", "total_cost") if details else stated)
