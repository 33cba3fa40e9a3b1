"""Requests that the tests of several CLIs make."""

#: Two by two red pixels.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGP4z8AARAwQCgAf7gP9i18U1AAAAABJRU5ErkJggg=="

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
CALL = '{"tool_calls": [{"function": {"name": "weather", "arguments": {"city": "Oslo"}}}]}'


def ask(content="What is the capital of France?", **more):
    return {"messages": [{"role": "user", "content": content}], **more}


def image(data=PNG):
    url = {"url": f"data:image/png;base64,{data}"}
    return [{"type": "text", "text": "What colour is this?"}, {"type": "image_url", "image_url": url}]
