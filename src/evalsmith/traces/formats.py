"""The table of trace formats. Its order plays no part."""

from functools import reduce
from operator import or_

from evalsmith.traces.conversations import PLAIN
from evalsmith.traces.frameworks import (
    adk,
    autogen,
    claude,
    langchain,
    llamaindex,
    pydantic_ai,
    smolagents,
    strands,
)
from evalsmith.traces.providers import anthropic, bedrock, gemini, mcp, openai, vercel
from evalsmith.traces.spans import runs

# By the name that a reference's `format` gives, with the formats that each builds on.
FORMATS = {
    "plain": PLAIN,
    "openai": openai.FORMAT,
    "anthropic": anthropic.FORMAT,
    "gemini": gemini.FORMAT,
    "bedrock": bedrock.FORMAT,
    "vercel": vercel.FORMAT,
    "mcp": mcp.FORMAT,
    "otel": runs.FORMAT,
    "adk": adk.FORMAT | gemini.FORMAT,
    "autogen": autogen.FORMAT,
    "claude-code": claude.FORMAT,
    "langchain": langchain.FORMAT | openai.FORMAT | anthropic.FORMAT,
    "llamaindex": llamaindex.FORMAT | langchain.FORMAT | openai.FORMAT,
    "pydantic-ai": pydantic_ai.FORMAT,
    "smolagents": smolagents.FORMAT,
    "strands": strands.FORMAT | bedrock.FORMAT,
}
ANY = reduce(or_, FORMATS.values())
