"""Clients for Azure, which get nothing but its two variables. Prints what each call got, as JSON, to the file named."""

import json
import os
import sys
from pathlib import Path

from langchain_openai import AzureOpenAIEmbeddings
from openai import AzureOpenAI, OpenAI

for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "SEMULA_"))]:
    del os.environ[name]

VERSION = "2025-04-01-preview"
client = AzureOpenAI(api_version=VERSION)
of_one_deployment = AzureOpenAI(api_version=VERSION, azure_deployment="my-deployment")
versionless = OpenAI(
    base_url=os.environ["AZURE_OPENAI_ENDPOINT"].rstrip("/") + "/openai/v1/", api_key=os.environ["AZURE_OPENAI_API_KEY"]
)


def chat(client, prompt):
    reply = client.chat.completions.create(model="my-deployment", messages=[{"role": "user", "content": prompt}])
    return reply.choices[0].message.content


def streamed(prompt):
    with client.chat.completions.stream(
        model="my-deployment", messages=[{"role": "user", "content": prompt}]
    ) as stream:
        return stream.get_final_completion().choices[0].message.content


results = {
    "texts": [
        chat(client, "chat"),
        chat(of_one_deployment, "chat with one deployment"),
        chat(versionless, "chat with no version"),
        streamed("a stream"),
        client.responses.create(model="my-deployment", input="responses").output_text,
    ],
    "embeddings": [item.embedding for item in client.embeddings.create(model="my-embedder", input=["a", "b"]).data],
    # LangChain sends tokens, not text.
    "of tokens": AzureOpenAIEmbeddings(api_version=VERSION).embed_documents(["hello world", "hello"]),
}
Path(sys.argv[1]).write_text(json.dumps(results), encoding="utf-8")
