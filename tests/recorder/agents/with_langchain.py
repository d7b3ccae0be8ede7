import tools
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model


def run(task, model, stream=False):
    chat = init_chat_model(model, streaming=stream, stream_usage=True)
    agent = create_agent(chat, [tools.find_order, tools.opening_hours], system_prompt=tools.SYSTEM)
    return agent.invoke({"messages": [{"role": "user", "content": task}]})
