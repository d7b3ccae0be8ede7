"""A function as a check, in the Python API."""

from collections.abc import Callable
from typing import Any

from evalsmith.checks.check import Answer, ArgumentFault, Check
from evalsmith.errors import InputError
from evalsmith.text import clip, well_formed

_REASON_CHARACTERS = 300


class FunctionCheck(Check):
    """It has no `type`, so no file can ask for one."""

    function: Callable[[Any], object]

    @property
    def function_name(self) -> str:
        """For a message: `is_polite`, or `<lambda> (line 12)`."""
        function = getattr(self.function, "func", self.function)
        name: str = getattr(function, "__name__", type(function).__name__)
        return f"{name} (line {function.__code__.co_firstlineno})" if name == "<lambda>" else name

    def demand(self) -> str:
        return f"satisfy {self.function_name}"

    def argument_demand(self) -> str:
        return f"be accepted by {self.function_name}"

    def argument_fault(self, argument: Answer) -> ArgumentFault:
        reason = self.fault(argument)
        return (), super().argument_fault(argument)[1] + (f": {reason}" if reason else "")

    def calls_function(self) -> bool:
        return True

    def fault(self, answer: Answer) -> str | None:
        """A function that gives no verdict raises InputError.

        As a mere failure it would fail on the baseline too, and so hide every regression.
        """
        try:
            returned = self.function(answer.value)
        except AssertionError as error:
            return _one_line(f"an assertion failed: {error}".removesuffix(": "))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{answer.where}: the function {self.function_name} raised {type(error).__name__} "
                f"({_one_line(str(error))}). If that means a failure, catch it and return False."
            ) from error
        if isinstance(returned, str):
            return _one_line(returned)
        # NumPy's comparisons give a boolean of their own, which is `bool_` before 2.0.
        if type(returned).__name__ in ("bool", "bool_"):
            return None if returned else ""
        raise InputError(
            f"{answer.where}: the function {self.function_name} returned a value of type "
            f"{type(returned).__name__}. Return True, False or a reason, and do not make it async."
        )


def _one_line(text: str) -> str:
    return clip(" ".join(well_formed(text).split()), _REASON_CHARACTERS)
