// The shapes of the server's JSON, as far as the playground reads them.

/**
 * @typedef {{dtype: string, shape: number[], data?: unknown[], b64?: string}} WireTensor
 * @typedef {{name: string, op: string, inputs?: unknown, attrs?: object, dtype?: string,
 *   shape?: number[] | null}} WireNode
 * @typedef {{inputs?: Record<string, unknown>, nodes?: WireNode[], outputs?: string | string[],
 *   gradients?: {of: string, wrt: string | string[]}, iterate?: {carry?: object},
 *   profile?: boolean, dryRun?: boolean}} RunRequest
 * @typedef {{kind: string, ms: number, flops: number, bytes: number, nodes: string[]}} Kernel
 * @typedef {{phasesMs: Record<string, number>, kernels: Kernel[]}} Profile
 * @typedef {{outputs: Record<string, WireTensor>, gradients?: Record<string, WireTensor>,
 *   trace?: Record<string, WireTensor>, steps?: number, profile?: Profile,
 *   plan?: {bytes: number, flops: number}}} Reply
 * @typedef {{name: string, dtype: string, shape: number[] | null, alias?: string}} Port
 * @typedef {{name: string, version: number, state: string, reason?: string, inputs?: Port[],
 *   outputs?: Port[]}} ModelEntry
 * @typedef {{channelsFirst: boolean, size?: number[], fit: string, margin: number}} Preparation
 * @typedef {{inputs: Port[], outputs: Port[], weights: Port[], nodes: WireNode[],
 *   labels?: string[], picture?: Preparation}} ModelGraph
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
 * What a name refers to: itself, or else the node of "node:N".
 * @template T
 * @param {Map<string, T>} things
 * @param {string} name
 */
export const lookUp = (things, name) => things.get(name) ?? things.get(name.replace(/:\d+$/, ''));
