"""A RAG query, with llama-server's embeddings."""

from runs import three_runs


def test_it_retrieves_and_answers_the_same_in_all_three_runs(tmp_path):
    rag = three_runs(tmp_path, "rag_app.py")
    assert rag.direct["source"] == "The ferry to Oslo leaves at nine." and "nine" in rag.direct["answer"]
    assert rag.replayed == rag.recorded == rag.direct
    # The notes as one batch, the question, and the answer.
    assert "The upstream took 3 calls in 3 requests" in rag.recording_summary
