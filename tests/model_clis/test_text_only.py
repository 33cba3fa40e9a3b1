"""The real codex, llm and ollama, which get the request as one text."""

import base64
import json

import pytest
from calls import CALL, PNG, TOOLS, ask, image
from conftest import KEY, PLANTED, confined_or_not, names_a_runs_directory
from provider import Reply

#: llm asks for its default model through the Responses API, and for this one through Chat Completions.
RECIPES = [["codex"], ["llm"], ["llm", "--model", "gpt-4.1-mini"], ["ollama"]]
each_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=" ".join)


@confined_or_not
@each_recipe
def test_a_call_is_recorded_with_no_tool_offered_and_nothing_kept(user, provider, recipe, confined):
    user.init(*recipe, confined=confined)
    provider.replies = [Reply(CALL)]
    [call] = user.record(ask("Is it raining in Oslo?", tools=TOOLS))["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo"}

    [request] = provider.requests
    sent = json.dumps(request)
    assert "Is it raining in Oslo?" in sent and "skeleton in shape" in sent
    assert not request.get("tools") and "additional_tools" not in sent and not names_a_runs_directory(request)
    assert provider.credentials == ({None} if recipe == ["ollama"] else {f"Bearer {KEY}"})
    assert b"raining in Oslo" not in user.left_behind()


@each_recipe
def test_a_failing_provider_is_asked_at_most_three_times(user, provider, recipe):
    user.init(*recipe)
    provider.replies = [Reply("Down", status=500)]
    assert "exit_status" in user.fail(ask())
    assert len(provider.requests) == (1 if recipe == ["ollama"] else 3)


@pytest.mark.parametrize("cli", ["codex", "llm", "ollama"])
def test_an_image_arrives_as_text_and_the_operator_is_told(user, provider, cli):
    user.init(cli)
    provider.replies = [Reply('{"content": "I cannot see it."}')]
    user.record(ask(image()))
    assert PNG in json.dumps(provider.requests) and "images-as-text" in user.stderr


@pytest.mark.parametrize("reply", [Reply("Half", "max_tokens"), Reply("Half", broken=True)])
def test_codex_records_no_half_of_a_reply(user, provider, reply):
    user.init("codex")
    provider.replies = [reply]
    user.fail(ask())
    assert len(provider.requests) == 1


def test_codex_takes_a_model_and_a_directory_with_quotes_in_their_names(user, provider):
    user.init("codex", "--model", 'it\'s "new"', "--dir", "a 'b' \"c\" \\ $HOME")
    user.record(ask())
    assert provider.requests[0]["model"] == 'it\'s "new"'


@confined_or_not
def test_codex_offers_tools_when_it_is_let_and_reads_the_planted_files_unless_confined(user, provider, confined):
    user.init("codex", confined=confined)
    user.edit('"project_doc_max_bytes=0"', '"project_doc_max_bytes=1000"')
    user.edit('"features.view_image=false"', '"features.view_image=true"')
    user.run(ask())
    assert provider.requests[0]["tools"]
    assert (PLANTED in json.dumps(provider.requests)) == (not confined)


def test_llm_records_a_cut_reply_as_finished_as_its_note_says(user, provider):
    user.init("llm", "--model", "gpt-4.1-mini")
    provider.replies = [Reply("Half", "max_tokens")]
    assert user.record(ask())["finish_reason"] == "stop"


def test_ollama_records_no_half_of_a_payload(user, provider):
    user.init("ollama")
    provider.replies = [Reply('{"content": "Half', "max_tokens")]
    assert "rejected_twice" in user.fail(ask())


@confined_or_not
def test_ollama_reads_a_path_for_a_model_with_vision_unless_confined(user, provider, confined):
    user.init("ollama", confined=confined)
    provider.replies, provider.capabilities = [Reply('{"content": "Red"}')], ["completion", "vision"]
    (user.directory / "red.png").write_bytes(base64.b64decode(PNG))
    user.record(ask(f"Look at {user.directory}/red.png please"))
    assert provider.requests[0].get("images") == (None if confined else [PNG])
