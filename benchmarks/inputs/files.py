import json


def dump(path, value):
    lines = path.suffix == ".jsonl"
    path.write_text("".join(json.dumps(item) + "\n" for item in (value if lines else [value])))
    return path.name
