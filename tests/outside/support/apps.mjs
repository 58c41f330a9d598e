// The apps in apps/, under OpenTelemetry's stock auto-instrumentation.

import path from 'node:path';

import { BUILT, run } from './process.mjs';

export const ORDERS = 40;
const python = program => path.join(BUILT, 'python-app/bin', program);

export const APPS = {
  python: { command: [python('opentelemetry-instrument'), python('python'), 'app.py'] },
  node: {
    command: [process.execPath, 'app.cjs'],
    env: {
      NODE_OPTIONS: '--require @opentelemetry/auto-instrumentations-node/register',
      // The other detectors would call the metadata services of four clouds.
      OTEL_NODE_RESOURCE_DETECTORS: 'env,host,os,process,serviceinstance',
      // By default the SDK keeps its complaints to itself.
      OTEL_LOG_LEVEL: 'warn',
    },
  },
};

/** Runs an app to its end, and gives what it printed. */
export function runApp(language, service, protocol, endpoint) {
  const { command: [program, ...args], env } = APPS[language];
  return run(program, [...args, String(ORDERS)], {
    cwd: path.join(import.meta.dirname, '../apps', language),
    env: { ...env, OTEL_SERVICE_NAME: service, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: protocol },
  });
}
