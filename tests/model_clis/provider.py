"""A mock of the providers that the model CLIs call: Anthropic's Messages, OpenAI's two APIs, Gemini and Ollama."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str = ""
    #: In Anthropic's words: end_turn, max_tokens, tool_use or refusal.
    stop: str = "end_turn"
    status: int = 200
    #: The connection closes after the text, before the stream's last events.
    broken: bool = False
    #: The name of a tool that is called in the provider's own form, with `text` as its arguments.
    tool: str = ""


def events(items):
    return "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items)


def messages(body, reply, number):
    usage = {"input_tokens": 11, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    block = {"type": "text", "text": reply.text}
    if not body.get("stream"):
        whole = {"content": [block], "stop_reason": reply.stop, "usage": usage | {"output_tokens": 7}}
        return "application/json", json.dumps(message | whole)
    stream = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    start, delta = block | {"text": ""}, {"type": "text_delta", "text": reply.text}
    if reply.tool:
        start = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": reply.text}
    if reply.text:
        stream += [
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
        ]
    if not reply.broken:
        stream += [
            {"type": "message_delta", "delta": {"stop_reason": reply.stop}, "usage": {"output_tokens": 7}},
            {"type": "message_stop"},
        ]
    return "text/event-stream", events(stream)


def responses(body, reply, number):
    content = [{"type": "output_text", "text": reply.text}]
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    response = {"id": f"resp_{number}", "usage": {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}}
    if not body.get("stream"):
        whole = {"object": "response", "status": "completed", "model": body["model"], "output": [item]}
        return "application/json", json.dumps(response | whole)
    stream = [{"type": "response.created", "response": response}, {"type": "response.output_item.done", "item": item}]
    if reply.stop == "max_tokens":
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        stream.append({"type": "response.incomplete", "response": response | cut})
    elif not reply.broken:
        stream.append({"type": "response.completed", "response": response})
    return "text/event-stream", events(stream)


def chat(body, reply, number):
    message = {"role": "assistant", "content": reply.text}
    choice = {"index": 0, "message": message, "finish_reason": "length" if reply.stop == "max_tokens" else "stop"}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    completion = {"id": f"c_{number}", "object": "chat.completion", "created": 1, "model": body["model"]}
    return "application/json", json.dumps(completion | {"choices": [choice], "usage": usage})


def generate(body, reply, _number):
    reason = "length" if reply.stop == "max_tokens" else "stop"
    line = {"model": body["model"], "response": reply.text, "done": True, "done_reason": reason}
    return "application/x-ndjson", json.dumps(line) + "\n"


def stream_generate_content(_body, reply, _number):
    part = {"text": reply.text}
    if reply.tool:
        part = {"functionCall": {"name": reply.tool, "args": json.loads(reply.text)}}
    candidate = {"content": {"role": "model", "parts": [part]}}
    if not reply.broken:
        candidate["finishReason"] = "MAX_TOKENS" if reply.stop == "max_tokens" else "STOP"
    usage = {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18}
    return "text/event-stream", f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


ROUTES = {
    "/v1/messages": messages,
    "/v1/responses": responses,
    "/v1/chat/completions": chat,
    "/api/generate": generate,
    # After the model's name and a colon.
    "streamGenerateContent": stream_generate_content,
}


class Provider(ThreadingHTTPServer):
    """Gives `replies` in turn, the last one for ever, and keeps each request for a model's answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = [Reply("Paris")]
        self.requests = []
        self.credentials = set()
        #: What Ollama says that its model can do.
        self.capabilities = ["completion"]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send(200, "text/plain", "")

    def do_GET(self):
        self.send(404, "application/json", "{}")

    def do_POST(self):
        provider, path = self.server, self.path.split("?")[0].split(":")[-1]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if path == "/api/show":
            return self.send(200, "application/json", json.dumps({"capabilities": provider.capabilities}))
        if path not in ROUTES:
            return self.do_GET()
        provider.requests.append(body)
        key = self.headers["x-api-key"] or self.headers["x-goog-api-key"]
        provider.credentials.add(key or self.headers["authorization"])
        number = len(provider.requests)
        reply = provider.replies[min(number, len(provider.replies)) - 1]
        if reply.status == 200:
            return self.send(200, *ROUTES[path](body, reply, number))
        error = reply.text if path == "/api/generate" else {"type": "api_error", "message": reply.text}
        return self.send(reply.status, "application/json", json.dumps({"type": "error", "error": error}))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
