// Codex CLI, with its own telemetry. It lacks the scenario's tools, and tells the model so.
import { execFileSync } from 'node:child_process';

const { MOCK_URL } = process.env;
const exporter = (signal) => `{ otlp-http = { endpoint = "${MOCK_URL}/v1/${signal}", protocol = "binary" } }`;
const settings = {
  model: '"gpt-5-mini"',
  model_provider: '"mock"',
  'model_providers.mock': `{ name = "OpenAI", base_url = "${MOCK_URL}/v1", env_key = "OPENAI_API_KEY" }`,
  check_for_update_on_startup: 'false',
  'otel.log_user_prompt': 'true',
  'otel.exporter': exporter('logs'),
  'otel.trace_exporter': exporter('traces'),
  'otel.metrics_exporter': exporter('metrics'),
};
const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
const program = `${import.meta.dirname}/node_modules/@openai/codex/bin/codex.js`;
execFileSync(process.execPath, [program, 'exec', '--skip-git-repo-check', ...flags, 'Where is my order A-17?'], {
  stdio: ['ignore', 'inherit', 'inherit'],
  env: { ...process.env, NO_PROXY: '127.0.0.1' },
});
