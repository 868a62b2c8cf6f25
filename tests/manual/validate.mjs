// Usage: node validate.mjs OPENAPI.json TRAFFIC.jsonl
// Holds the description against recorded traffic: a request that the server took must fit its
// schema, one marked malformed must not, every reply must fit, and every operation must occur.
import {readFileSync} from 'node:fs';
import {Ajv2020} from 'ajv/dist/2020.js';

/**
 * @typedef {{place: string, method: string, path: string, body: string | null, malformed: boolean,
 *   status: number, type: string, reply: string | null}} Exchange
 * @typedef {{content: Record<string, {schema?: {$ref?: string}}>}} Payload
 * @typedef {{operationId: string, requestBody?: Payload, responses: Record<string, Payload>}} Op
 */

const [documentFile, trafficFile] = process.argv.slice(2);
const source = readFileSync(documentFile, 'utf8');

/** @param {(key: string, value: any) => unknown} [revise] */
function validator(revise) {
  const options = {strict: false, inlineRefs: false, code: {optimize: false}};
  return new Ajv2020(options).addSchema(JSON.parse(source, revise), 'api');
}

const requests = validator();
// Replies may gain fields, so their schemas are open. Here a field that they lack is a fault.
const replies = validator((_, value) =>
  value?.type === 'object' && value.properties ? {additionalProperties: false, ...value} : value);

/** @type {{method: string, pattern: RegExp, op: Op}[]} */
const routes = Object.entries(JSON.parse(source).paths).flatMap(([path, item]) => {
  const pattern = new RegExp(`^${path.replace('{rest}', '.+').replace(/\{\w+\}/g, '[^/:]+')}$`);
  return Object.entries(item).filter(([method]) => method !== 'parameters')
      .map(([method, op]) => ({method: method.toUpperCase(), pattern, op}));
});

/** The server also reads and, in other protocols, writes bare NaN. @param {string} text */
function parse(text) {
  return JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|-?Infinity|NaN/g,
      (token) => token.startsWith('"') ? token : '0'));
}

/**
 * Returns the complaint, if there is one.
 * @param {Ajv2020} ajv @param {Payload | undefined} payload @param {string | null} text
 */
function misfit(ajv, payload, text) {
  const name = payload?.content['application/json']?.schema?.$ref;
  if (!name || !text || ajv.validate(`api${name}`, parse(text))) return '';
  return ajv.errorsText(ajv.errors?.slice(-3));
}

/** @param {Exchange} exchange @param {Op} op */
function fault({body, malformed, status, type, reply}, op) {
  if (malformed && !misfit(requests, op.requestBody, body)) return `the schemas take ${body}`;
  const refusal = status < 300 && misfit(requests, op.requestBody, body);
  if (refusal) return `the schemas refuse ${body?.slice(0, 500)}: ${refusal}`;
  const response = op.responses[status] ?? op.responses[`${String(status)[0]}XX`];
  if (!response?.content[type] && !response?.content['*/*']) return `${status} is not ${type}`;
  const complaint = misfit(replies, response, reply);
  return complaint && `the reply ${reply?.slice(0, 500)} does not fit: ${complaint}`;
}

/** @type {Exchange[]} */
const traffic = readFileSync(trafficFile, 'utf8').trim().split('\n').map((l) => JSON.parse(l));
const unused = new Set(routes);
const problems = [];
for (const exchange of traffic.filter(({method}) => !['HEAD', 'OPTIONS'].includes(method))) {
  const {place, method, path, status} = exchange;
  const route = routes.find((r) => r.method === method && r.pattern.test(path.split('?')[0]));
  const problem = route ? fault(exchange, route.op) : status < 400 && 'it is not described';
  if (problem) problems.push(`${place}: ${method} ${path}: ${problem}`);
  if (route) unused.delete(route);
}
problems.push(...[...unused].map(({op}) => `no request tried ${op.operationId}`));
console.log(problems.join('\n') ||
    `${traffic.length} exchanges on ${routes.length} operations fit the description.`);
process.exitCode = problems.length ? 1 : 0;
