"""A damaged log gives a result or one of our own errors, never a traceback."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from traces.trace_samples import FORMATS, RECORDINGS, places, read, recording

import evalsmith
from evalsmith.cases.pinning import as_expected
from evalsmith.files.sources import Inline
from evalsmith.traces.answers import batch_answers, read_answers
from evalsmith.traces.trace import Trace

NAMES = sorted(str(path.relative_to(RECORDINGS)) for path in RECORDINGS.glob("*/*"))


def shortened(value):
    """Long texts slow the test down, and hold nothing that their short siblings lack."""
    if isinstance(value, dict):
        return {key: shortened(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(shortened, value))
    return "{}" if isinstance(value, str) and len(value) > 1000 else value


LOGS = FORMATS | {name: shortened(recording(name)) for name in NAMES}
TEXTS = {name: json.dumps([log]) for name, log in LOGS.items()}
SPOTS = list(places(list(LOGS.values())))
KEYS = st.sampled_from(sorted({key for _, key in SPOTS if isinstance(key, str)}))
WORDS = st.sampled_from(sorted({at[key] for at, key in SPOTS if isinstance(at[key], str)}))
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=8 * settings().max_examples)
@given(st.sampled_from(list(LOGS)), st.data())
def test_a_damaged_trace_gives_a_result_or_our_own_error(name, data):
    holder = json.loads(TEXTS[name])
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(holder))
        container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        if isinstance(container, dict) and data.draw(st.booleans()):
            container.pop(key)
            key = data.draw(KEYS)
        container[key] = data.draw(JUNK)
    [log] = holder
    read_answers(log)
    batch_answers({"response": {"body": log}})
    try:
        trace = read(log)
    except evalsmith.InputError as error:
        assert len(str(error)) < 600
    else:
        result = evalsmith.check_tool_calls(
            Inline(log, "trace"), as_expected([Trace(trace.calls)], "")
        )
        assert [
            call for turn in trace.turns for call in turn.calls
        ] == trace.calls or not trace.turns
        assert result.passed == (not trace.error and not trace.warnings)
        evalsmith.check_tool_calls(
            Inline(log, "trace"), [], failed_calls="ignore", error_pattern="^Error"
        )
