"""Each way to call with the vendors' clients."""

import anthropic
import openai
import pytest
from llm import same_as_last_time

OPENAI, ANTHROPIC = openai.OpenAI(), anthropic.Anthropic()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["recorded", "edited"])
def call(request):
    content = f"{request.node.originalname} {request.param}"
    return {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": content}]}


def check(call, answer):
    assert answer.startswith("Answer ")
    assert same_as_last_time(call["messages"][0]["content"], answer)


def test_openai(call):
    check(call, OPENAI.chat.completions.create(**call).choices[0].message.content)


def test_openai_stream(call):
    with OPENAI.responses.stream(model="m", input=call["messages"]) as stream:
        check(call, stream.get_final_response().output_text)


@pytest.mark.anyio
async def test_openai_async(call):
    async with openai.AsyncOpenAI() as client:
        chunks = await client.chat.completions.create(**call, stream=True)
        check(call, "".join([chunk.choices[0].delta.content or "" async for chunk in chunks]))


def test_openai_with_a_key_of_its_own(call):
    check(call, openai.OpenAI(api_key="any").chat.completions.create(**call).choices[0].message.content)


def test_anthropic(call):
    check(call, ANTHROPIC.messages.create(**call).content[0].text)


def test_anthropic_stream(call):
    with ANTHROPIC.messages.stream(**call) as stream:
        check(call, stream.get_final_text())


@pytest.mark.anyio
async def test_anthropic_async_from_the_fixture(call, semula):
    async with anthropic.AsyncAnthropic(base_url=semula.base_url, api_key=semula.api_key) as client:
        check(call, (await client.messages.create(**call)).content[0].text)
