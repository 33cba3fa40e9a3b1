"""The real claude, through its recipe and so through the adapter."""

import json

import pytest
from calls import CALL, CITY, PNG, TOOLS, ask, image
from conftest import KEY, PLANTED, confined_or_not, names_a_runs_directory
from provider import Reply


@pytest.fixture
def confined():
    return True


@pytest.fixture(autouse=True)
def recipe(user, confined):
    user.init("claude", confined=confined)


def turns(request):
    """Each turn's role and blocks, without claude's own marks."""

    def blocks(content):
        listed = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [{key: value for key, value in block.items() if key != "cache_control"} for block in listed]

    return [(turn["role"], blocks(turn["content"])) for turn in request["messages"] if turn["content"]]


def text(words):
    return {"type": "text", "text": words}


@confined_or_not
def test_a_conversation_arrives_as_one_and_its_answer_is_stored_with_its_usage(user, provider):
    provider.replies = [Reply("Red, {{now}}.")]
    call = {"id": "functions.weather:0", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": f"/help @{user.directory}/home/CLAUDE.md"},
        {"role": "assistant", "content": "Let me look.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Rain"},
        {"role": "assistant", "content": "It rains."},
        {"role": "user", "content": image()},
    ]
    assert user.record({"messages": messages})["message"]["content"] == "Red, {{now}}."

    [request] = provider.requests
    use = {"type": "tool_use", "id": "functions_weather_0", "name": "weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": use["id"], "content": [text("Rain")], "is_error": False}
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    assert turns(request) == [
        ("user", [text(messages[1]["content"])]),
        ("assistant", [text("Let me look."), use]),
        ("user", [result]),
        ("assistant", [text("It rains.")]),
        ("user", [text("What colour is this?"), picture]),
    ]
    assert request["tools"] == [] and request["system"][-1]["text"] == "Be brief."
    assert not names_a_runs_directory(request) and provider.credentials == {KEY}
    assert "images-as-text" not in user.stderr
    assert (user.usage["prompt_tokens"], user.usage["completion_tokens"]) == (131, 7)
    assert user.usage["prompt_tokens_details"]["cached_tokens"] == 100
    assert user.stored()[0]["templates"] is False


@confined_or_not
def test_nothing_is_read_from_the_users_own_home_with_a_token_either(user, provider, confined):
    user.edit("HOME=fresh", "HOME=inherit")
    user.edit(",ANTHROPIC_API_KEY,", ",CLAUDE_CODE_OAUTH_TOKEN,")
    user.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-token-for-the-mock"
    assert user.record(ask())["message"]["content"] == "Paris"
    assert provider.credentials == {"Bearer made-up-token-for-the-mock"}
    assert b"capital of France" not in user.left_behind()

    # The planted files are ones that claude does read when it is let, and can see them.
    user.edit('"semula", "adapter", "claude"', '"claude", "-p"')
    user.edit("_ENV=", "_ENV=CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC,")
    user.environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    user.run(ask("Another"))
    last = provider.requests[-1]
    assert "Another" in json.dumps(last) and last["tools"]
    assert (PLANTED in json.dumps(last)) == (not confined)


def test_a_pdf_arrives_as_a_document(user, provider):
    user.record(
        ask([{"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"}}])
    )
    [(_, [document])] = turns(provider.requests[0])
    assert (document["type"], document["source"]["data"]) == ("document", "JVBERi0x")


def test_a_bad_call_is_asked_for_again(user, provider):
    provider.replies = [Reply(CALL.replace('"Oslo"', "7")), Reply(CALL)]
    [call] = user.record(ask(tools=TOOLS, tool_choice="required"))["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo"}
    first, second = provider.requests
    assert first["tools"] == [] and '"weather"' in first["system"][-1]["text"]
    _, (_, [previous]), (_, [rejection]) = turns(second)
    assert previous["text"] == provider.replies[0].text and "$.city" in rejection["text"]


def test_a_call_in_the_providers_own_form_is_the_answer(user, provider):
    provider.replies = [Reply('{"city": "Oslo"}', "tool_use", tool="weather")]
    [call] = user.record(ask(tools=TOOLS))["message"]["tool_calls"]
    assert call["function"]["name"] == "weather" and len(provider.requests) <= 2


def test_an_output_schema_is_described_and_its_answer_unfenced(user, provider):
    provider.replies = [Reply('```json\n{"city": "Oslo"}\n```')]
    output = {"type": "json_schema", "json_schema": {"name": "place", "schema": CITY}}
    assert user.record(ask(response_format=output))["message"]["content"] == '{"city": "Oslo"}'
    assert '"required":["city"]' in provider.requests[0]["system"][-1]["text"]


@pytest.mark.parametrize(
    ("replies", "content", "finish_reason", "most_requests"),
    [
        ([Reply("One, ", "max_tokens"), Reply("two.")], "One, two.", "stop", 2),
        ([Reply("On ", "max_tokens")], "On On On On ", "length", 4),
        ([Reply("Well", "refusal"), Reply("Something else")], "Well", "content_filter", 2),
        ([Reply("", "refusal")], "", "content_filter", 2),
    ],
)
def test_long_cut_and_refused_answers_are_what_they_are(user, provider, replies, content, finish_reason, most_requests):
    provider.replies = replies
    choice = user.record(ask())
    assert (choice["message"]["content"] or "", choice["finish_reason"]) == (content, finish_reason)
    assert len(provider.requests) <= most_requests and user.usage["completion_tokens"] >= 7


@pytest.mark.parametrize(
    ("call", "replies", "status", "most_requests"),
    [
        (ask(), [Reply("Down", status=500)], 1, 3),
        (ask(), [Reply("Wrong key", status=401)], 1, 3),
        (ask(), [Reply("Half", broken=True), Reply("Half and the rest")], 1, 2),
        (ask(), [Reply(""), Reply("A reply to claude's own nudge")], 1, 2),
        (ask(), [Reply("prompt is too long: 2000000 tokens > 1000000 maximum", status=400), Reply("Summary")], 1, 1),
        (ask(image(PNG[:60])), [Reply("I see no image")], 65, 1),
        (ask(image()), [Reply("Could not process image", status=400), Reply("I see no image")], 65, 2),
    ],
)
def test_what_claude_would_paper_over_is_a_failure(user, provider, call, replies, status, most_requests):
    provider.replies = replies
    user.fail(call)
    assert f"status={status}" in user.stderr and len(provider.requests) <= most_requests


def test_the_made_up_call_explains_a_wrong_key(user, provider):
    provider.replies = [Reply("Wrong key", status=401)]
    user.environment["CLAUDE_CODE_MAX_RETRIES"] = "0"
    user.semula("answerer", "try", "--show-stderr", "--env-file", "semula.env", status=1)
    assert "401 Wrong key" in user.stderr and len(provider.requests) == 1
