"""A user's Python function as a test. Checks and argument matchers both call it through here."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import iscoroutine
from typing import Any

from evalsmith.errors import InputError
from evalsmith.text import clip, well_formed

_REASON_CHARACTERS = 300


@dataclass(frozen=True)
class UserFunction:
    function: Callable[[Any], object]

    @property
    def name(self) -> str:
        """For a message: `is_polite`, or `<lambda> (line 12)`."""
        function = getattr(self.function, "func", self.function)
        name: str = getattr(function, "__name__", type(function).__name__)
        return f"{name} (line {function.__code__.co_firstlineno})" if name == "<lambda>" else name

    def fault(self, value: object, where: str) -> str | None:
        """None if the function accepts `value`, else its reason, which may be empty.

        A function that gives no verdict raises InputError, starting with `where`. As a mere
        failure it would fail on the baseline too, and so hide every regression.
        """
        try:
            returned = self.function(value)
        except AssertionError as error:
            return _one_line(f"an assertion failed: {error}".removesuffix(": "))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{where}: the function {self.name} raised {type(error).__name__} "
                f"({_one_line(str(error))}). If that means a failure, catch it and return False."
            ) from error
        if isinstance(returned, str):
            return _one_line(returned)
        # NumPy's comparisons give a boolean of their own, which is `bool_` before 2.0.
        if type(returned).__name__ in ("bool", "bool_"):
            return None if returned else ""
        raise InputError(f"{where}: the function {self.name} {_no_verdict(returned)}")


def _no_verdict(returned: object) -> str:
    if iscoroutine(returned):
        returned.close()
        return "is async, and is never awaited. Pass a plain function that calls asyncio.run."
    if returned is None:
        return "returned None. Return True or False, also after an `assert`."
    return f"returned a value of type {type(returned).__name__}. Return True, False or a reason."


def _one_line(text: str) -> str:
    return clip(" ".join(well_formed(text).split()), _REASON_CHARACTERS)
