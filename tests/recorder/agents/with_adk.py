import tools
from google.adk.agents import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import InMemoryRunner


async def run(task, model, stream=False):
    listed = [tools.find_order, tools.opening_hours]
    agent = Agent(name="shop", model=model, instruction=tools.SYSTEM, tools=listed)
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    return await InMemoryRunner(agent).run_debug(task, run_config=config, quiet=True)
