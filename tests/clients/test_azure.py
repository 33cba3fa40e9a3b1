"""Clients for Azure record texts from the answerer and embeddings from an upstream, and replay with neither."""

import importlib.util
import json
import re
import sys
from pathlib import Path

from embedder import Embedder, vector

HERE = Path(__file__).parent
#: tiktoken would download its vocabulary, which LlamaIndex brings along.
VOCABULARIES = Path(importlib.util.find_spec("llama_index.core").origin).with_name("_static") / "tiktoken_cache"
TOKENS = [[15339, 1917], [15339]]


def test_azure_clients_record_and_replay(semula):
    def results(*flags, **variables):
        flags, out = ["--recordings", "recordings", "--deny-refused", *flags], semula.directory / "out.json"
        semula.run(
            flags, [sys.executable, HERE / "azure_clients.py", out], TIKTOKEN_CACHE_DIR=VOCABULARIES, **variables
        )
        return json.loads(out.read_text(encoding="utf-8"))

    with Embedder() as embedder:
        recorded = results("--record-through=embeddings", SEMULA_UPSTREAM_URL=embedder.url)
        embedder.shutdown()
    assert [text for text in recorded["texts"] if not re.fullmatch(r"Answer \w{12} à la carte", text)] == []
    assert [run["params"]["model"] for run in semula.runs()] == ["my-deployment"] * 5
    assert embedder.inputs == ["a", "b", *TOKENS]
    assert recorded["embeddings"] + recorded["of tokens"] == [vector(item) for item in embedder.inputs]

    assert results("--mode", "strict") == recorded
    assert len(semula.runs()) == 5
