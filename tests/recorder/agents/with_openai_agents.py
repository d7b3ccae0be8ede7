import tools
from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)


async def run(task, model, stream=False):
    listed = [function_tool(tools.find_order), function_tool(tools.opening_hours)]
    agent = Agent("shop", instructions=tools.SYSTEM, tools=listed, model=model)
    if not stream:
        return await Runner.run(agent, task)
    result = Runner.run_streamed(agent, task)
    async for _ in result.stream_events():
        pass
    return result
