"""The OpenAI and Anthropic clients make the calls whose names begin with an argument. Prints the results as JSON.

Each call gives its own name as the model, which llama-server ignores. So no call is served another's recording.
"""

import base64
import json
import struct
import sys

import anthropic
import openai
from pydantic import BaseModel

SYSTEM = "You are a geography teacher."
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
CHAT = [{"role": "system", "content": SYSTEM}, *QUESTION]
#: The model ends this one by itself. A reply that is cut short need not follow `tool_choice`.
ECHO = [{"role": "user", "content": "Repeat after me: purple monkey dishwasher"}]
NO_ARGUMENTS = {"type": "object", "properties": {}}
TEXTS = ["The ferry leaves at nine.", "Bread needs yeast.", "Owls hunt at night."]
SHORT, ENOUGH = 16, 40

client, claude = openai.OpenAI(), anthropic.Anthropic()
chat, responses, messages = client.chat.completions, client.responses, claude.messages


class Country(BaseModel):
    capital: str


def of_completion(reply):
    [choice] = reply.choices
    tokens = [reply.usage.prompt_tokens, reply.usage.completion_tokens]
    return {"text": choice.message.content, "cut": choice.finish_reason == "length", "tokens": tokens}


def of_response(reply):
    tokens = [reply.usage.input_tokens, reply.usage.output_tokens]
    return {"text": reply.output_text, "cut": reply.status == "incomplete", "tokens": tokens}


def of_message(reply):
    [block] = reply.content
    tokens = [reply.usage.input_tokens, reply.usage.output_tokens]
    return {"text": block.text, "cut": reply.stop_reason == "max_tokens", "tokens": tokens}


def of_logprobs(tokens):
    return [[it.token, it.logprob, [[other.token, other.logprob] for other in it.top_logprobs]] for it in tokens]


def as_float32(numbers):
    """One float32 can be written with more or fewer digits."""
    return base64.b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()


def chat_text(model):
    return of_completion(chat.create(model=model, messages=CHAT, max_tokens=SHORT))


def chat_stream(model):
    options = {"max_completion_tokens": SHORT, "stream_options": {"include_usage": True}}
    with chat.stream(model=model, messages=CHAT, **options) as stream:
        return of_completion(stream.until_done().current_completion_snapshot)


def chat_schema(model):
    reply = chat.parse(model=model, messages=QUESTION, max_tokens=ENOUGH, response_format=Country)
    return reply.choices[0].message.parsed.capital


def chat_logprobs(model):
    reply = chat.create(model=model, messages=QUESTION, max_tokens=3, logprobs=True, top_logprobs=2)
    return of_logprobs(reply.choices[0].logprobs.content)


def chat_streamed_logprobs(model):
    chunks = chat.create(model=model, messages=QUESTION, max_tokens=3, logprobs=True, top_logprobs=2, stream=True)
    logprobs = [choice.logprobs for chunk in chunks for choice in chunk.choices if choice.logprobs]
    return of_logprobs(token for part in logprobs for token in part.content)


def chat_forced_tool(model):
    tools = [{"type": "function", "function": {"name": "book", "parameters": NO_ARGUMENTS}}]
    forced = {"type": "function", "function": {"name": "book"}}
    return of_completion(chat.create(model=model, messages=ECHO, max_tokens=ENOUGH, tools=tools, tool_choice=forced))


def two_choices(model):
    story = [{"role": "user", "content": "List some random words."}]
    reply = chat.create(model=model, messages=story, max_tokens=SHORT, temperature=2, n=2)
    return [choice.message.content for choice in reply.choices]


def responses_text(model):
    return of_response(responses.create(model=model, instructions=SYSTEM, input=QUESTION, max_output_tokens=SHORT))


def responses_stream(model):
    options = {"instructions": SYSTEM, "max_output_tokens": SHORT, "stream": True}
    *events, last = responses.create(model=model, input=QUESTION, **options)
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    return of_response(last.response) | {"text": text}


def responses_schema(model):
    reply = responses.parse(model=model, input=QUESTION, max_output_tokens=ENOUGH, text_format=Country)
    return reply.output_parsed.capital


def responses_logprobs(model):
    options = {"include": ["message.output_text.logprobs"], "top_logprobs": 2}
    reply = responses.create(model=model, input=QUESTION, max_output_tokens=SHORT, **options)
    return of_logprobs(reply.output[0].content[0].logprobs[:3])


def responses_count(model):
    return [responses.input_tokens.count(model=model, input=QUESTION * turns).input_tokens for turns in (1, 10)]


def messages_text(model):
    return of_message(messages.create(model=model, system=SYSTEM, messages=QUESTION, max_tokens=SHORT))


def messages_stream(model):
    with messages.stream(model=model, system=SYSTEM, messages=QUESTION, max_tokens=SHORT) as stream:
        return of_message(stream.get_final_message())


def messages_schema(model):
    return messages.parse(
        model=model, messages=QUESTION, max_tokens=ENOUGH, output_format=Country
    ).parsed_output.capital


def messages_forced_tool(model):
    options = {"tools": [{"name": "book", "input_schema": NO_ARGUMENTS}], "tool_choice": {"type": "any"}}
    return of_message(messages.create(model=model, messages=ECHO, max_tokens=ENOUGH, **options))


def messages_count(model):
    return [messages.count_tokens(model=model, messages=QUESTION * turns).input_tokens for turns in (1, 10)]


def embeddings_as_floats(model):
    reply = client.embeddings.create(model=model, input=TEXTS, encoding_format="float")
    return [as_float32(item.embedding) for item in reply.data]


def embeddings_as_base64(model):
    return [
        item.embedding for item in client.embeddings.create(model=model, input=TEXTS, encoding_format="base64").data
    ]


def other_batch(_):
    """Recorded inputs in another order and in the client's default format."""
    reply = client.embeddings.create(model="embeddings_as_floats", input=[TEXTS[2], TEXTS[0]])
    return [as_float32(item.embedding) for item in reply.data]


CALLS = [chat_text, chat_stream, chat_schema, chat_logprobs, chat_streamed_logprobs, chat_forced_tool, two_choices]
CALLS += [responses_text, responses_stream, responses_schema, responses_logprobs, responses_count]
CALLS += [messages_text, messages_stream, messages_schema, messages_forced_tool, messages_count]
CALLS += [embeddings_as_floats, embeddings_as_base64, other_batch]

chosen = [call for call in CALLS if call.__name__.startswith(tuple(sys.argv[1:]) or "")]
json.dump({call.__name__: call(call.__name__) for call in chosen}, sys.stdout)
