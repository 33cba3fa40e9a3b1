"""The real gemini, which gets the request as one text, through its start script."""

import json
import re

import pytest
from calls import CALL, PNG, TOOLS, ask, image
from conftest import KEY, PLANTED
from provider import Reply

WHOLE = Reply('{"content": "Whole"}')


@pytest.fixture(autouse=True)
def recipe(user, provider):
    # The mock takes this header for the key.
    for place in ["home", "tmp"]:
        (user.directory / place / ".env").write_text(f"GEMINI_CLI_CUSTOM_HEADERS=x-api-key:{PLANTED}\n")
    user.init("gemini")
    provider.replies = [WHOLE]


def context_and_messages(request):
    """What gemini adds of its own, and the messages in semula's input."""
    [turn] = request["contents"]
    context, given = (part["text"] for part in turn["parts"])
    return context, json.loads(given)["request"]["messages"]


def test_a_call_is_recorded_with_no_tool_offered_and_nothing_kept(user, provider):
    provider.replies = [Reply(CALL)]
    asked = ask("Is it raining in Oslo?", tools=TOOLS)
    [call] = user.record(asked)["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo"}

    [request] = provider.requests
    context, messages = context_and_messages(request)
    assert messages == asked["messages"] and "skeleton in shape" in json.dumps(request["systemInstruction"])
    assert request["tools"] == [{"functionDeclarations": []}] and provider.credentials == {KEY}
    assert re.search(r"Today's date is .*\n.*operating system is: linux\n.*directory is: /confined/tmp/", context)
    assert str(user.directory) not in json.dumps(request)
    assert b"raining in Oslo" not in user.left_behind()


def test_unconfined_it_is_steered_by_what_is_planted_in_tmp(user, provider):
    user.edit("SEMULA_ANSWERER_CONFINE=", "# ")
    user.edit("SEMULA_ANSWERER_READ=", "# ")
    assert user.run(ask())["status"] == 200
    assert provider.credentials == {PLANTED} and PLANTED in json.dumps(provider.requests)


def test_a_path_after_an_at_sign_is_neither_read_nor_rewritten(user, provider):
    # Once one of these exists, as the run's own directory does, gemini would rewrite them all.
    asked = ask('See @/etc/passwd @/confined/work @. @* a@example.com "@x" \\@y @z\n\t@generalist')
    user.record(asked)
    assert context_and_messages(provider.requests[0])[1] == asked["messages"]


def test_an_image_arrives_as_text_and_the_operator_is_told(user, provider):
    user.record(ask(image()))
    assert PNG in json.dumps(context_and_messages(provider.requests[0])) and "images-as-text" in user.stderr


def test_a_failing_provider_is_asked_at_most_three_times(user, provider):
    provider.replies = [Reply("Down", status=500)]
    assert "exit_status" in user.fail(ask())
    assert len(provider.requests) == 3


def test_a_cut_reply_is_not_recorded(user, provider):
    provider.replies = [Reply('{"content": "Half', "max_tokens")]
    assert "rejected_twice" in user.fail(ask())


def test_a_broken_stream_joined_to_its_retry_is_not_recorded(user, provider):
    provider.replies = [Reply('{"content": "Half', broken=True), WHOLE, Reply('{"content": "Second run"}')]
    assert user.record(ask())["message"]["content"] == "Second run"
    assert len(provider.requests) == 3


def test_a_model_that_keeps_calling_tools_is_asked_once(user, provider):
    provider.replies = [Reply('{"city": "Oslo"}', tool="weather")] * 5 + [WHOLE]
    assert "exit_status 53" in user.fail(ask(tools=TOOLS))
    assert len(provider.requests) == 1


# At three bytes each, these characters pass 8 MiB while gemini still thinks that they fit the model.
@pytest.mark.parametrize(
    ("word", "count", "reason"),
    [("語", 2**23 // 3, "exit_status 65"), ("word ", 850_000, "no_output")],
    ids=["bytes", "tokens"],
)
def test_a_request_that_is_too_long_fails_and_is_not_sent(user, provider, word, count, reason):
    assert reason in user.fail(ask(word * count))
    assert provider.requests == []
