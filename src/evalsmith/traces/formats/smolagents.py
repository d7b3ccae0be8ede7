"""The steps of a smolagents run, and the full result that holds them."""

from typing import Any

from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    first,
    read_each,
    read_under,
    refusal,
    shapes,
)
from evalsmith.traces.trace import Call, answer_text
from evalsmith.traces.usage import amount

ANSWER_TOOL = "final_answer"

_refuse_events = refusal("the events of a smolagents stream", "Give agent.memory.steps")


def answer_in(args: object) -> object:
    """The answer that a call to `final_answer` gives."""
    return as_object(args).get("answer", args)


def _read_call(entry: Item, builder: TraceBuilder) -> None:
    function = as_object(entry.get("function")) or entry
    args = function.get("arguments")
    if function.get("name") == "python_interpreter" and isinstance(args, str):
        args = {"code": args}
    builder.call(function.get("name"), args or {}, entry.get("id"))


def _read_step(step: Item, builder: TraceBuilder) -> None:
    if "step_number" not in step and "plan" not in step:
        if step.keys().isdisjoint(("task", "system_prompt", "output")):
            _refuse_events(step, builder)
        if "task" in step:
            builder.begin_turn(step["task"])
        return
    builder.begin_reply()
    builder.meter.add(step.get("token_usage"))
    # A step that failed has its calls only in the model's message.
    asked = as_object(step.get("model_output_message")).get("tool_calls") or step.get("tool_calls")
    before = len(builder.calls)
    read_each(asked or [], _read_call, builder, "tool_calls")
    calls, error = builder.calls[before:], as_object(step.get("error"))
    if step.get("code_action") or any(call.tool == "python_interpreter" for call in calls):
        builder.lose_calls("a CodeAgent calls its tools from code, and nothing logs those calls")
    if error or step.get("error"):
        cause = first(error, "message", "error") or step["error"]
        _settle_failed(calls, str(cause))
        builder.reply_error = failure("the last step failed", cause)
    elif isinstance(step.get("observations"), str):
        _split_results(calls, step["observations"])
    if step.get("is_final_answer"):
        given = next((answer_in(c.args) for c in calls if c.tool == ANSWER_TOOL), None)
        builder.answer = answer_text(step.get("action_output") if given is None else given)


def _settle_failed(calls: list[Call], error: str) -> None:
    """One failure ends a step, and the other calls' results are lost."""
    named = [call for call in calls if f"'{call.tool}'" in error or f" {call.tool}," in error]
    if len(named) > 1:
        named = [call for call in named if str(call.args) in error]
    if len(calls) == 1 or len(named) == 1:
        (named or calls)[0].settle(error, failed=True)


def _split_results(calls: list[Call], observations: str) -> None:
    """Results are joined by line breaks, in the order of their ids. If one has several lines,
    they cannot be told apart."""
    lines = observations.split("\n") if len(calls) > 1 else [observations]
    for at, call in enumerate(sorted(calls, key=lambda call: call.id)):
        call.settle(lines[at] if len(lines) == len(calls) else None)


def _read_steps(steps: Any, builder: TraceBuilder) -> None:
    builder.prompted = True
    builder.answer_tools |= {ANSWER_TOOL}
    read_each(steps, _read_step, builder)


def _read_result(result: Item, builder: TraceBuilder) -> None:
    read_under(result, "steps", _read_steps, builder)
    if result["state"] != "success":
        builder.error = failure("the run ended in an error", result["state"])
    elif result.get("output") is not None:
        builder.answer = answer_text(result["output"])
    builder.seconds = amount(as_object(result.get("timing")).get("duration"))


def _refuse_memory(message: Item) -> Item:
    if message.get("role") in ("tool-call", "tool-response"):
        raise ShapeError(
            "holds the messages of a smolagents memory, which leave out failed calls. Save "
            "agent.run(task, return_full_result=True).dict()."
        )
    return message


FORMAT = LogFormat(
    spellings={"token_usage": _refuse_memory},
    items=shapes(Shape("steps", _read_result, lambda item: {"state", "timing"} <= item.keys())),
    logs=shapes(Shape("step_number", _read_steps, lambda item: "is_final_answer" in item)),
)
