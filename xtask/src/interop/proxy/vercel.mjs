// An agent loop in the Vercel AI SDK. The arguments are as for sdks.py.

import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const origin = new URL(process.env.OPENAI_BASE_URL).origin;
const models = {
  chat: (apiKey) => createOpenAI({ apiKey, baseURL: `${origin}/v1` }).chat("scripted"),
  responses: (apiKey) => createOpenAI({ apiKey, baseURL: `${origin}/v1` }).responses("scripted"),
  anthropic: (apiKey) => createAnthropic({ apiKey, baseURL: `${origin}/v1` })("scripted"),
  gemini: (apiKey) => createGoogleGenerativeAI({ apiKey, baseURL: `${origin}/v1beta` })("scripted"),
};
const read = tool({
  inputSchema: jsonSchema({ type: "object", properties: { page: { type: "integer" } } }),
  execute: ({ page }) =>
    Array.from({ length: 120 }, (_, line) => `entry ${page * 1000 + line} of the ledger`).join("\n"),
});

const [prompt, ...keys] = process.argv.slice(2);
for (const key of keys) {
  const [, api, streams] = key.split("-");
  const result = await (streams ? streamText : generateText)({
    model: models[api](key),
    prompt,
    tools: { read },
    stopWhen: stepCountIs(100),
    maxOutputTokens: 200,
    maxRetries: 0,
    // Otherwise it refers to the items that OpenAI keeps, rather than sending them.
    providerOptions: { openai: { store: false } },
  });
  console.log(key, await result.text);
}
