"""Settings from the environment. Only the interfaces read them; the core is handed values."""

import os
from dataclasses import dataclass, field

DEFAULT_SUITE = "evalsmith.yaml"


@dataclass(frozen=True)
class JudgeSettings:
    base_url: str = "http://localhost:11434/v1"
    model: str = "llama3.1:8b"
    api_key: str | None = field(default=None, repr=False)
    # Whether a suite's `baseUrl` may name another endpoint. The server never lets it.
    suite_may_choose: bool = True

    @classmethod
    def from_environment(cls) -> "JudgeSettings":
        return cls(
            base_url=variable("EVALSMITH_JUDGE_BASE_URL") or cls.base_url,
            model=variable("EVALSMITH_JUDGE_MODEL") or cls.model,
            api_key=variable("EVALSMITH_JUDGE_API_KEY"),
        )


def variable(name: str) -> str | None:
    """An empty variable counts as unset: that is how CI passes a secret it does not have."""
    return os.environ.get(name, "").strip() or None
