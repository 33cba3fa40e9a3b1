"""LlamaIndex indexes three notes and answers a question from the nearest. Prints the result as JSON."""

import json
import sys

from llama_index.core import Document, VectorStoreIndex
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.llms.openai import OpenAI

NOTES = ["Bread needs flour, water and yeast.", "The ferry to Oslo leaves at nine.", "Owls hunt mice at night."]

index = VectorStoreIndex.from_documents([Document(text=note) for note in NOTES], embed_model=OpenAIEmbedding())
engine = index.as_query_engine(llm=OpenAI(model="gpt-4o-mini", temperature=0, max_tokens=12), similarity_top_k=1)
reply = engine.query("When does the ferry to Oslo leave?")
[source] = reply.source_nodes
json.dump({"answer": reply.response, "source": source.text, "score": source.score}, sys.stdout)
