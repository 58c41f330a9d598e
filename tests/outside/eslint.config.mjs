import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['**/.mastra'] },
  js.configs.recommended,
  { files: ['**/*.mjs', 'studio/src/**/*.js'], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ['**/*.cjs'], languageOptions: { globals: globals.node } },
  { files: ['src/ui/**/*.js'], languageOptions: { globals: globals.browser } },
];
