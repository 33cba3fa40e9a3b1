// Real Node clients with their default settings. The arguments and the output are those of python_clients.py.
import { writeFileSync } from "node:fs";
import process from "node:process";

import { openai as provider } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

const model = "gpt-4o-mini";
const IMAGE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };

const Address = z.object({ city: z.string(), zip: z.string().nullable() });
const Verdict = z.object({
  grade: z.enum(["good", "bad"]),
  score: z.number().int().min(0).max(10),
  home: Address,
  others: z.array(Address),
});

const getWeather = ({ city }) => `sunny in ${city}`;
const user = (content) => [{ role: "user", content }];
const { chat, responses } = new OpenAI();
const textOf = (completion) => completion.choices[0].message.content;

const NodeChat = {
  plain: async (prompt) => textOf(await chat.completions.create({ model, messages: user(prompt) })),
  streamed: (prompt) => chat.completions.stream({ model, messages: user(prompt) }).finalContent(),
  tools(prompt) {
    const weather = { name: "get_weather", parameters: CITY, parse: JSON.parse, function: getWeather };
    const tools = [{ type: "function", function: weather }];
    return chat.completions.runTools({ model, messages: user(prompt), tools, stream: true }).finalContent();
  },
  async structured(prompt) {
    const response_format = zodResponseFormat(Verdict, "verdict");
    return (await chat.completions.parse({ model, messages: user(prompt), response_format })).choices[0].message.parsed;
  },
  image(text) {
    return this.plain([
      { type: "text", text },
      { type: "image_url", image_url: { url: IMAGE } },
    ]);
  },
};

const NodeResponses = {
  plain: async (input) => (await responses.create({ model, input })).output_text,
  streamed: async (input) => (await responses.stream({ model, input }).finalResponse()).output[0].content[0].text,
  async tools(prompt) {
    const tools = [{ type: "function", name: "get_weather", parameters: CITY }];
    const { output } = await responses.stream({ model, input: prompt, tools }).finalResponse();
    const call = output.at(-1);
    const result = { type: "function_call_output", call_id: call.call_id, output: getWeather(JSON.parse(call.arguments)) };
    return (await responses.create({ model, input: [...user(prompt), ...output, result], tools })).output_text;
  },
  async structured(input) {
    return (await responses.parse({ model, input, text: { format: zodTextFormat(Verdict, "verdict") } })).output_parsed;
  },
  image(text) {
    return this.plain(
      user([
        { type: "input_text", text },
        { type: "input_image", image_url: IMAGE },
      ]),
    );
  },
};

const aiSdk = (model) => ({
  plain: async (prompt) => (await generateText({ model, prompt })).text,
  async streamed(prompt) {
    let text = "";
    // This SDK hands errors over as parts of the stream.
    for await (const part of streamText({ model, prompt, onError() {} }).fullStream) {
      if (part.type === "error") throw new Error(part.error.message ?? part.error.error.message);
      if (part.type === "text-delta") text += part.text;
    }
    return text;
  },
  async loop(prompt, tools) {
    return (await generateText({ model, prompt, tools, stopWhen: stepCountIs(2) })).text;
  },
  tools(prompt, others) {
    const get_weather = tool({ inputSchema: z.object({ city: z.string() }), execute: getWeather });
    return this.loop(prompt, { get_weather, ...others });
  },
  structured: async (prompt) => (await generateText({ model, prompt, output: Output.object({ schema: Verdict }) })).output,
  image(text) {
    return this.plain(
      user([
        { type: "text", text },
        { type: "image", image: IMAGE },
      ]),
    );
  },
});

const AiSdk = {
  ...aiSdk(provider(model)),
  hosted(prompt) {
    return this.tools(prompt, { web_search: provider.tools.webSearch({}) });
  },
  custom(prompt) {
    const weather = provider.tools.customTool({ name: "weather", execute: (city) => getWeather({ city }) });
    return this.loop(prompt, { weather });
  },
};

const METHODS = ["plain", "streamed", "tools", "structured", "image", "hosted", "custom"];
const CLIENTS = { NodeChat, NodeResponses, AiSdk, AiSdkChat: aiSdk(provider.chat(model)) };
const CASES = {
  calls: [...METHODS.map((name) => [name, name]), ["reasoning", "tools"]],
  held: ["Answer late", "Fail late"].map((name) => [name, "streamed"]),
};

async function attempt(client, [name, method]) {
  try {
    return [client, name, await CLIENTS[client][method](`${name} for ${client}`)];
  } catch (error) {
    return [client, name, { raised: String(error) }];
  }
}

const [cases, out] = process.argv.slice(2);
const attempts = Object.keys(CLIENTS).flatMap((client) =>
  CASES[cases].filter(([, method]) => method in CLIENTS[client]).map((entry) => attempt(client, entry)),
);
writeFileSync(out, JSON.stringify(await Promise.all(attempts)));
