"""The official MCP client against the built binary: both transports, with and without the handshake."""

import asyncio
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import httpx2
import jsonschema
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

SEMULA = str(Path(__file__).resolve().parents[2] / "target/debug/semula")
TRACK = {"name": "track", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}}
REQUEST = {
    "model": "m",
    "messages": [{"role": "user", "content": "Where is order 7?"}],
    "tools": [{"type": "function", "function": TRACK}],
    "tool_choice": "required",
}


class OfficialClient(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.directory = self.enterContext(tempfile.TemporaryDirectory())
        settings = {"SEMULA_PORT": "0", "SEMULA_MODE": "record"}
        server = subprocess.Popen(
            [SEMULA, "serve"], cwd=self.directory, env=settings, stderr=subprocess.PIPE, text=True
        )
        self.enterContext(server)
        self.addCleanup(server.terminate)
        listening = next(line for line in server.stderr if "listening" in line)
        self.url = "http://" + re.search(r"127\.0\.0\.1:\d+", listening)[0]
        self.key = Path(self.directory, ".semula/operator.key").read_text().strip()

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    async def http(self, **options):
        return await self.enterAsyncContext(httpx2.AsyncClient(trust_env=False, timeout=60, **options))

    async def over_http(self, path):
        http = await self.http(headers={"Authorization": f"Bearer {self.key}"})
        return streamable_http_client(self.url + path, http_client=http)

    def on_stdio(self):
        return StdioServerParameters(command=SEMULA, args=["mcp"], cwd=self.directory)

    async def test_http(self):
        await self.use_every_tool(await self.over_http("/mcp/"), "auto")

    async def test_http_with_the_handshake(self):
        await self.use_every_tool(await self.over_http("/mcp"), "legacy")

    async def test_stdio(self):
        await self.use_every_tool(self.on_stdio(), "auto")

    async def test_stdio_with_the_handshake(self):
        await self.use_every_tool(self.on_stdio(), "legacy")

    async def use_every_tool(self, transport, mode):
        app = await self.http()
        async with Client(transport, mode=mode) as client:
            self.assertEqual(client.protocol_version, {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode])
            self.assertIn("claim_next", client.instructions)
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            used = set()

            async def call(tool, refused=None, **arguments):
                jsonschema.validate(arguments, schemas[tool])
                used.add(tool)
                result = await client.call_tool(tool, arguments)
                self.assertEqual(result.is_error, refused is not None, result)
                self.assertEqual(result.structured_content.get("error", {}).get("code"), refused)
                return result.structured_content

            # The wait must not hold up other calls.
            waiting = asyncio.create_task(call("wait_for_pending", wait=60))
            self.assertEqual((await call("get_status"))["pending"], 0)
            held = asyncio.create_task(app.post(self.url + "/v1/chat/completions", json=REQUEST))
            self.assertEqual(await waiting, await call("list_pending"))

            parked = (await call("claim_next", worker="agent"))["pending"]["id"]
            answer = (await call("get_pending", pending_id=parked))["shape"]["skeleton"]
            await call("answer_pending", refused="invalid_answer", pending_id=parked, response={"content": "No idea."})
            answer["message"]["tool_calls"][0]["function"]["arguments"]["n"] = 7
            entry = (await call("answer_pending", pending_id=parked, response=answer))["entry_id"]
            [tool_call] = (await held).json()["choices"][0]["message"]["tool_calls"]
            self.assertEqual(tool_call["function"], {"name": "track", "arguments": '{"n":7}'})

            self.assertEqual((await call("test_match", request=REQUEST))["entry_id"], entry)
            self.assertEqual((await call("list_entries", origin="agent"))["total"], 1)
            await call("upsert_entry", refused="entry_exists", request=REQUEST, response=answer)
            await call("update_entry", entry_id=entry, version=1, pinned=True)
            self.assertTrue((await call("get_entry", entry_id=entry))["pinned"])
            await call("delete_entry", entry_id=entry, version=2, force=True)
            self.assertEqual((await call("list_projects"))["projects"][0]["entries"], 0)
            await call("update_project_settings", refused="answerer_not_configured", settings={"answerer": True})
            self.assertFalse((await call("get_project_settings"))["settings"]["answerer"])

            held = asyncio.create_task(app.post(self.url + "/v1/chat/completions", json=REQUEST))
            [parked] = (await call("wait_for_pending", wait=60))["pending"]
            self.assertFalse((await call("retry_pending", pending_id=parked["id"], resume=False))["answerer_on"])
            await call("drop_pending", pending_id=parked["id"])
            self.assertEqual((await held).json()["error"]["code"], "semula_call_dropped")
            self.assertEqual(used, set(schemas))


if __name__ == "__main__":
    unittest.main()
