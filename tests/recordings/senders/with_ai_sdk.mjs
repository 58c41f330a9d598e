// Vercel's AI SDK 5 and 6, with their own telemetry.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const { RECORDING: name, MOCK_URL: mock } = process.env;
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": name }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${mock}/v1/traces` }))],
});
provider.register();

const baseURL = `${mock}/v1`;
const request = {
  model: name.includes("anthropic")
    ? createAnthropic({ baseURL })("claude-sonnet-4-5")
    : createOpenAI({ baseURL })("gpt-5-mini"),
  system: "You are a support agent.",
  prompt: "Where is my order A-17?",
  tools: {
    get_order: tool({
      inputSchema: z.object({ order_id: z.string() }),
      execute: ({ order_id }) => ({ order: order_id, tracking: "ZX9" }),
    }),
    track_parcel: tool({
      inputSchema: z.object({ tracking: z.string() }),
      execute: () => "In transit, due Tuesday",
    }),
  },
  stopWhen: stepCountIs(3),
  experimental_telemetry: {
    isEnabled: true,
    functionId: "support",
    metadata: { userId: "user-42", sessionId: `conv-${name}` },
  },
};
await (name.endsWith("stream") ? streamText(request).consumeStream() : generateText(request));
await provider.shutdown();
