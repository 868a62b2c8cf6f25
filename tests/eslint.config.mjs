import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {ignores: ['server/**'], languageOptions: {globals: globals.node}},
  {files: ['server/**/*.js', 'tests/browser/*.mjs'], languageOptions: {globals: globals.browser}},
  {rules: {'eqeqeq': 'error', 'prefer-const': 'error', 'max-len': ['error', 100]}},
];
