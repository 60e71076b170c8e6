import js from '@eslint/js';
import stylistic from '@stylistic/eslint-plugin';

export default [
  js.configs.recommended,
  {
    plugins: { '@stylistic': stylistic },
    rules: {
      // tsc finds undefined names, and knows which ones a browser defines.
      'no-undef': 'off',
      '@stylistic/max-len': ['error', { code: 140 }],
      '@stylistic/max-statements-per-line': 'error',
    },
  },
];
