// The shapes of the server's JSON, as far as the playground reads them.

/**
 * @typedef {{dtype: string, shape: number[], data?: unknown[], b64?: string}} WireTensor
 * @typedef {{name: string, op: string, inputs?: unknown, dtype?: string, shape?: number[] | null,
 *   attrs?: {body?: (WireNode | string)[], carry?: object, scan?: object},
 *   formula?: string, calls?: string[]}} WireNode `calls` is the page's: a formula's functions.
 * @typedef {{inputs?: Record<string, unknown>, nodes?: (WireNode | string)[],
 *   gradients?: {of: string, wrt: string | string[]}, iterate?: {carry?: object}}} RunRequest
 * @typedef {{kind: string, ms: number, flops: number, bytes: number, nodes: string[]}} Kernel
 * @typedef {{phasesMs: Record<string, number>, kernels: Kernel[]}} Profile
 * @typedef {{outputs: Record<string, WireTensor>, gradients?: Record<string, WireTensor>,
 *   trace?: Record<string, WireTensor>, steps?: number, profile?: Profile,
 *   plan?: {bytes: number, flops: number}}} Reply
 * @typedef {{name: string, dtype: string, shape: number[] | null, alias?: string}} Port
 * @typedef {{name: string, version: number, state: string, reason?: string, inputs?: Port[],
 *   outputs?: Port[]}} ModelEntry
 * @typedef {{method: string, of?: string, layer?: string, steps?: number, target: number[],
 *   label: (string | null)[], gap?: unknown[], attributions: Record<string, WireTensor>,
 *   heatmap?: string[]}} Explanation
 * @typedef {{inputs: Port[], outputs: Port[], weights: Port[], nodes: WireNode[],
 *   labels?: string[], picture?: {size?: number[]}}} ModelGraph
 * @typedef {{name: string, alias?: string, summary: string,
 *   inputs: {name: string, optional?: boolean, variadic?: boolean}[],
 *   attrs: {name: string, type: string, default?: unknown}[]}} Op
 */

/**
 * The strings among a node's inputs, which name what it reads.
 * @param {unknown} inputs
 * @returns {string[]}
 */
export function namesIn(inputs) {
  if (typeof inputs === 'string') return [inputs];
  return inputs && typeof inputs === 'object' ? Object.values(inputs).flatMap(namesIn) : [];
}

/**
 * What a name refers to: itself, or else the node of "node:N" or of a loop's "node/RESULT".
 * @template T
 * @param {Map<string, T>} things
 * @param {string} name
 */
export const lookUp = (things, name) => things.get(name) ?? things.get(name.replace(/:\d+$/, '')) ??
  things.get(name.replace(/\/(trace\/)?[^/]*$/, ''));
