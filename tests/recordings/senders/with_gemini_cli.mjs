// Gemini CLI, with its own telemetry. It lacks the scenario's tools, and tells the model so.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';

const settings = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
  tools: { core: [], useRipgrep: false },
  telemetry: { enabled: true, target: 'local', otlpProtocol: 'http', otlpEndpoint: process.env.MOCK_URL },
};
mkdirSync('.gemini');
writeFileSync('.gemini/settings.json', JSON.stringify(settings));
writeFileSync('.gemini/system.md', 'You are a support agent.');
const program = `${import.meta.dirname}/node_modules/.bin/gemini`;
execFileSync(process.execPath, [program, '--model', 'gemini-2.5-flash', '--prompt', 'Where is my order A-17?'], {
  stdio: ['ignore', 'inherit', 'inherit'],
  env: {
    ...process.env,
    GEMINI_API_KEY: 'dummy',
    GEMINI_SYSTEM_MD: 'true',
    NO_PROXY: '127.0.0.1',
    OTEL_NODE_RESOURCE_DETECTORS: 'none',
  },
});
