"""What an app gets through semula is what llama-server gives it directly, and replay gives the same."""

import pytest
from runs import three_runs

APIS = ["chat", "responses", "messages"]


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return three_runs(tmp_path_factory.mktemp("sdk"), "sdk_app.py", ["chat_", "embeddings_"])


def test_the_converted_model_talks_sense(sdk):
    assert sdk.direct["chat_text"]["text"].startswith("The capital of France is Paris.")
    assert sdk.direct["chat_forced_tool"]["text"] == "purple monkey dishwasher"


def test_strict_replay_gives_what_was_recorded(sdk):
    assert sdk.replayed == sdk.recorded
    assert " 0 recorded, 0 failed." in sdk.replay_summary


@pytest.mark.parametrize("form", ["text", "stream"])
@pytest.mark.parametrize("api", APIS)
def test_text_ending_and_usage_are_the_models(sdk, api, form):
    assert sdk.direct["chat_text"]["cut"]
    assert sdk.recorded[f"{api}_{form}"] == sdk.direct["chat_text"]


@pytest.mark.parametrize("api", APIS)
def test_a_schema_reaches_the_model(sdk, api):
    assert sdk.recorded[f"{api}_schema"] == sdk.direct["chat_schema"] == "Paris"


@pytest.mark.parametrize("call", ["chat_logprobs", "chat_streamed_logprobs", "responses_logprobs"])
def test_logprobs_are_the_models(sdk, call):
    assert [len(likeliest) for _, _, likeliest in sdk.direct["chat_logprobs"]] == [2, 2, 2]
    assert sdk.recorded[call] == sdk.direct["chat_logprobs"]


def test_two_choices_are_two_samples_though_the_server_refuses_n(sdk):
    first, second = sdk.recorded["two_choices"]
    assert first and second and first != second


def test_an_ignored_tool_choice_is_stored_as_invalid_and_counted(sdk):
    forced = ["chat_forced_tool", "messages_forced_tool"]
    assert [sdk.recorded[call] for call in forced] == [sdk.direct["chat_forced_tool"]] * 2
    invalid = [entry for entry in sdk.entries if any(it.get("valid") is False for it in entry["responses"])]
    assert sorted(entry["request"]["params"]["model"] for entry in invalid) == forced
    assert "2 calls got a provider's answer that breaks" in sdk.recording_summary


@pytest.mark.parametrize("call", ["embeddings_as_floats", "embeddings_as_base64"])
def test_embeddings_are_the_models_to_the_bit(sdk, call):
    assert len(set(sdk.direct[call])) == 3
    assert sdk.recorded[call] == sdk.direct[call]


def test_a_batch_is_served_from_the_inputs_of_another(sdk):
    first, _, third = sdk.direct["embeddings_as_floats"]
    assert sdk.recorded["other_batch"] == [third, first]


@pytest.mark.parametrize("call", ["responses_count", "messages_count"])
def test_a_token_count_grows_with_the_conversation(sdk, call):
    one_turn, ten_turns = sdk.recorded[call]
    assert 0 < 4 * one_turn < ten_turns
