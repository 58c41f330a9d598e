// Vercel's AI SDK 5 to 7, with its own telemetry.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";
import { z } from "zod";

const { generateText, stepCountIs, streamText, tool } = ai;
const { RECORDING: name, MOCK_URL: mock } = process.env;
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": name }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${mock}/v1/traces` }))],
});
provider.register();

const ids = { userId: "user-42", sessionId: `conv-${name}` };
const [, version, api] = name.split("-");
if (version === "ai7") {
  const { OpenTelemetry } = await import("@ai-sdk/otel");
  ai.registerTelemetry(new OpenTelemetry({ runtimeContext: true }));
}

const [from, create, model] = {
  anthropic: ["anthropic", "createAnthropic", "claude-sonnet-4-5"],
  bedrock: ["amazon-bedrock", "createAmazonBedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"],
  gemini: ["google", "createGoogleGenerativeAI", "gemini-2.5-flash"],
  openai: ["openai", "createOpenAI", "gpt-5-mini"],
}[api];
const connection = { baseURL: `${mock}/v1`, apiKey: "dummy", region: "us-east-1" };
const request = {
  model: (await import(`@ai-sdk/${from}`))[create](connection)(model),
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
    metadata: ids,
    includeRuntimeContext: { userId: true, sessionId: true },
  },
  // Version 7 has this in place of the metadata.
  runtimeContext: ids,
};
await (name.endsWith("stream") ? streamText(request).consumeStream() : generateText(request));
await provider.shutdown();
