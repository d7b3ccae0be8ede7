"""The result of a Strands agent as `to_dict` saves it. Its messages are Bedrock's."""

from evalsmith.traces.messages import read_message
from evalsmith.traces.recorder import Recorder
from evalsmith.traces.shapes import Format, Item, Shape, ShapeError, member, shapes
from evalsmith.traces.trace import CALLS_NOT_RECORDED


def _read_last_message(result: Item, recorder: Recorder) -> None:
    if recorder.needs_calls:
        raise ShapeError(
            "holds only the last message of a Strands run, without the earlier calls. Save "
            "agent.messages, or give the result itself."
        )
    read_message(member(result, "message") | {"stop_reason": result.get("stop_reason")}, recorder)
    recorder.meter.replies += 1
    recorder.warnings.add(CALLS_NOT_RECORDED)


FORMAT = Format(
    items=shapes(Shape("type", _read_last_message, lambda item: item["type"] == "agent_result"))
)
