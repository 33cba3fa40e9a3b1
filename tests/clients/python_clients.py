"""Real Python clients with their default settings. Prints what each got, as JSON, to the file named last.

python_clients.py calls OUT    plain, streamed, structured output, an image, and tool loops of several kinds
python_clients.py held OUT     streams that open before they have an answer, and then get one or an error
"""

import asyncio
import base64
import json
import sys
from pathlib import Path
from typing import Literal

import agents
import anthropic
import openai
import pydantic_ai
from inspect_ai import model as inspect_model
from inspect_ai import tool as inspect_tool
from inspect_ai import util as inspect_util
from langchain_core import messages as langchain_messages
from langchain_core import tools as langchain_tools
from langchain_openai import ChatOpenAI, custom_tool
from pydantic import BaseModel, Field

MODEL = "gpt-4o-mini"
CLAUDE = {"model": "claude-example", "max_tokens": 1024}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = f"data:image/png;base64,{PNG}"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


class Address(BaseModel):
    city: str
    zip: str | None


class Verdict(BaseModel):
    grade: Literal["good", "bad"]
    score: int = Field(ge=0, le=10)
    home: Address
    others: list[Address]


def get_weather(city: str) -> str:
    """Get the weather.

    Args:
        city: City name.
    """
    return f"sunny in {city}"


def user(content):
    return [{"role": "user", "content": content}]


def chat_image(prompt):
    return user([{"type": "text", "text": prompt}, {"type": "image_url", "image_url": {"url": IMAGE}}])


def responses_image(prompt):
    return user([{"type": "input_text", "text": prompt}, {"type": "input_image", "image_url": IMAGE}])


class OpenAIChat:
    api = openai.AsyncOpenAI().chat.completions

    async def plain(self, prompt):
        return (await self.api.create(model=MODEL, messages=user(prompt))).choices[0].message.content

    async def streamed(self, prompt):
        async with self.api.stream(model=MODEL, messages=user(prompt)) as stream:
            return (await stream.get_final_completion()).choices[0].message.content

    async def tools(self, prompt):
        messages, tools = user(prompt), [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]
        async with self.api.stream(model=MODEL, messages=messages, tools=tools) as stream:
            reply = (await stream.get_final_completion()).choices[0].message
        [call] = reply.tool_calls
        result = get_weather(**json.loads(call.function.arguments))
        messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": result}]
        return (await self.api.create(model=MODEL, messages=messages, tools=tools)).choices[0].message.content

    async def structured(self, prompt):
        reply = await self.api.parse(model=MODEL, messages=user(prompt), response_format=Verdict)
        return reply.choices[0].message.parsed

    async def image(self, prompt):
        return (await self.api.create(model=MODEL, messages=chat_image(prompt))).choices[0].message.content


class OpenAIResponses:
    api = openai.AsyncOpenAI().responses

    async def plain(self, prompt):
        return (await self.api.create(model=MODEL, input=prompt)).output_text

    async def streamed(self, prompt):
        async with self.api.stream(model=MODEL, input=prompt) as stream:
            return (await stream.get_final_response()).output_text

    async def tools(self, prompt, *others):
        tools = [{"type": "function", "name": "get_weather", "parameters": CITY}, *others]
        async with self.api.stream(model=MODEL, input=prompt, tools=tools) as stream:
            reply = await stream.get_final_response()
        assert (reply.output[0].type == "reasoning") == ("reasoning" in prompt)
        call = reply.output[-1]
        result = get_weather(**json.loads(call.arguments))
        output = [{"type": "function_call_output", "call_id": call.call_id, "output": result}]
        by_id = await self.api.create(model=MODEL, input=output, tools=tools, previous_response_id=reply.id)
        in_full = await self.api.create(model=MODEL, input=user(prompt) + reply.output + output, tools=tools)
        assert by_id.output_text == in_full.output_text
        return by_id.output_text

    async def hosted(self, prompt):
        return await self.tools(prompt, {"type": "web_search"})

    async def structured(self, prompt):
        return (await self.api.parse(model=MODEL, input=prompt, text_format=Verdict)).output_parsed

    async def image(self, prompt):
        return (await self.api.create(model=MODEL, input=responses_image(prompt))).output_text


class Anthropic:
    api = anthropic.AsyncAnthropic().messages

    async def plain(self, prompt):
        return (await self.api.create(**CLAUDE, system="Be brief.", messages=user(prompt))).content[0].text

    async def streamed(self, prompt):
        async with self.api.stream(**CLAUDE, messages=user(prompt)) as stream:
            return await stream.get_final_text()

    async def tools(self, prompt, *others):
        messages, tools = user(prompt), [{"name": "get_weather", "input_schema": CITY}, *others]
        thinking = {"type": "adaptive"} if "reasoning" in prompt else anthropic.omit
        async with self.api.stream(**CLAUDE, messages=messages, tools=tools, thinking=thinking) as stream:
            reply = await stream.get_final_message()
        assert reply.stop_reason == "tool_use"
        assert (reply.content[0].type == "thinking") == ("reasoning" in prompt)
        call = reply.content[-1]
        messages += [{"role": "assistant", "content": reply.content}]
        messages += user([{"type": "tool_result", "tool_use_id": call.id, "content": get_weather(**call.input)}])
        return (await self.api.create(**CLAUDE, messages=messages, tools=tools)).content[0].text

    async def hosted(self, prompt):
        return await self.tools(prompt, {"type": "web_search_20250305", "name": "web_search"})

    async def structured(self, prompt):
        return (await self.api.parse(**CLAUDE, messages=user(prompt), output_format=Verdict)).parsed_output

    async def image(self, prompt):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        reply = await self.api.create(**CLAUDE, messages=user([{"type": "text", "text": prompt}, image]))
        return reply.content[0].text


class LangChain:
    model = ChatOpenAI(model=MODEL)

    async def plain(self, prompt):
        return (await self.model.ainvoke(prompt)).text

    async def streamed(self, prompt):
        return "".join([chunk.text async for chunk in self.model.astream(prompt)])

    async def tools(self, prompt, kind=langchain_tools.tool):
        tool = kind(get_weather)
        model, messages = self.model.bind_tools([tool]), [langchain_messages.HumanMessage(prompt)]
        reply = await model.ainvoke(messages)
        return (await model.ainvoke([*messages, reply, tool.invoke(reply.tool_calls[0])])).text

    async def structured(self, prompt):
        return await self.model.with_structured_output(Verdict).ainvoke(prompt)

    async def image(self, prompt):
        return (await self.model.ainvoke(chat_image(prompt))).text


class LangChainResponses(LangChain):
    model = ChatOpenAI(model=MODEL, use_responses_api=True)

    async def custom(self, prompt):
        return await self.tools(prompt, custom_tool)


class PydanticAI:
    def agent(self, **options):
        return pydantic_ai.Agent(f"openai:{MODEL}", **options)

    async def plain(self, prompt):
        return (await self.agent().run(prompt)).output

    async def streamed(self, prompt):
        async with self.agent().run_stream(prompt) as run:
            return await run.get_output()

    async def tools(self, prompt):
        return (await self.agent(tools=[get_weather]).run(prompt)).output

    async def structured(self, prompt):
        return (await self.agent(output_type=Verdict).run(prompt)).output

    async def image(self, prompt):
        image = pydantic_ai.BinaryContent(base64.b64decode(PNG), media_type="image/png")
        return (await self.agent().run([prompt, image])).output


class Agents:
    def agent(self, **options):
        return agents.Agent(name="tester", instructions="Be brief.", **options)

    async def plain(self, prompt):
        return (await agents.Runner.run(self.agent(), prompt)).final_output

    async def streamed(self, prompt):
        run = agents.Runner.run_streamed(self.agent(), prompt)
        async for _ in run.stream_events():
            pass
        return run.final_output

    async def loop(self, prompt, *tools):
        return (await agents.Runner.run(self.agent(tools=list(tools)), prompt)).final_output

    async def tools(self, prompt):
        return await self.loop(prompt, agents.function_tool(get_weather))

    async def hosted(self, prompt):
        return await self.loop(prompt, agents.function_tool(get_weather), agents.WebSearchTool())

    async def custom(self, prompt):
        async def run(_, city):
            return get_weather(city)

        return await self.loop(prompt, agents.CustomTool(name="weather", description="Weather.", on_invoke_tool=run))

    async def deferred(self, prompt):
        tool = agents.function_tool(get_weather, defer_loading=True)
        [in_a_namespace] = agents.tool_namespace(name="forecasts", description="Weather.", tools=[tool])
        return await self.loop(prompt, in_a_namespace, agents.ToolSearchTool())

    async def structured(self, prompt):
        return (await agents.Runner.run(self.agent(output_type=Verdict), prompt)).final_output

    async def image(self, prompt):
        return (await agents.Runner.run(self.agent(), responses_image(prompt))).final_output


class Inspect:
    name = f"openai/{MODEL}"

    def model(self):
        return inspect_model.get_model(self.name)

    async def plain(self, prompt):
        return (await self.model().generate(prompt)).completion

    async def streamed(self, prompt):
        events = []

        async def note(event):
            events.append(event)

        output = await self.model().generate(prompt, on_stream=note)
        assert events
        return output.completion

    async def tools(self, prompt):
        async def run(city: str) -> str:
            return get_weather(city)

        tool = inspect_tool.ToolDef(run, "get_weather", "Get the weather.", {"city": "City name."})
        return (await self.model().generate_loop(prompt, tools=[tool]))[1].completion

    async def structured(self, prompt):
        schema = inspect_model.ResponseSchema(name="verdict", json_schema=inspect_util.json_schema(Verdict))
        output = await self.model().generate(prompt, config=inspect_model.GenerateConfig(response_schema=schema))
        return Verdict.model_validate_json(output.completion)

    async def image(self, prompt):
        content = [inspect_model.ContentText(text=prompt), inspect_model.ContentImage(image=IMAGE)]
        return (await self.model().generate([inspect_model.ChatMessageUser(content=content)])).completion


class InspectResponses(Inspect):
    name = "openai/gpt-5"


CLIENTS = [OpenAIChat, OpenAIResponses, Anthropic, LangChain, LangChainResponses, PydanticAI, Agents]
CLIENTS += [Inspect, InspectResponses]

# The name of each case, and the method that makes its call. Only some clients have the last three of METHODS.
METHODS = ["plain", "streamed", "tools", "structured", "image", "hosted", "custom", "deferred"]
CASES = {
    "calls": {case: case for case in METHODS} | {"reasoning": "tools"},
    "held": {"Answer late": "streamed", "Fail late": "streamed"},
}


async def attempt(client, case, method):
    try:
        result = await getattr(client(), method)(f"{case} for {client.__name__}")
    except Exception as error:  # noqa: BLE001 - each client raises a kind of its own
        return client.__name__, case, {"raised": f"{type(error).__name__}: {error}"}
    return client.__name__, case, result.model_dump() if isinstance(result, Verdict) else result


async def main(cases, out):
    agents.set_tracing_disabled(True)
    calls = [(client, *case) for client in CLIENTS for case in CASES[cases].items() if hasattr(client, case[1])]
    results = await asyncio.gather(*(attempt(*call) for call in calls))
    Path(out).write_text(json.dumps(results), encoding="utf-8")


asyncio.run(main(*sys.argv[1:]))
