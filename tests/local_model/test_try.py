"""`semula answerer try`, with llama-server as the upstream."""

from llama import llama_server
from runs import SEMULA, execute, upstream


def test_it_shows_the_models_answer(tmp_path):
    with llama_server(tmp_path / "llama.log") as url:
        tried = execute([SEMULA, "answerer", "try"], tmp_path, **upstream(url))
    assert "Paris" in tried.stdout
