"""Did the agent call the right tools?"""
