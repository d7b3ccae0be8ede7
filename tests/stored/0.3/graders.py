"""Its hash is in the grades, so never edit it."""


def brevity(answer):
    words = len(answer.split())
    return min(1, 4 / words), f"{words} words"
