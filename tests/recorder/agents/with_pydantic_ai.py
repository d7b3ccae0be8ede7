import tools
from pydantic_ai import Agent


async def run(task, model, stream=False):
    agent = Agent(model, instructions=tools.SYSTEM, tools=[tools.find_order, tools.opening_hours])
    if not stream:
        return await agent.run(task)
    async with agent.run_stream(task) as result:
        await result.get_output()
        return result.all_messages()
