// The jobs in TensorFlow.js on its wasm backend, behind Node's own HTTP server and cluster.
// The argument is the JSON that tests/bench/servers.py writes.

import cluster from "node:cluster";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** @typedef {any} Tensor of TensorFlow.js, whose types the linter does not need */
/** @typedef {{dtype?: string, shape: number[], b64?: string, data?: number[]}} WireTensor */
/**
 * From a request's inputs and the names of its outputs, to those outputs and then its gradients.
 * @typedef {(inputs: Record<string, Tensor>, outputs: string[]) => Tensor[]} Program
 */

/** @type {{program: string, model: string, packages: string, processes: number}} */
const spec = JSON.parse(process.argv[2]);
const load = createRequire(join(spec.packages, "package.json"));
const serves = cluster.isWorker || spec.processes === 1;
const tf = serves ? load("@tensorflow/tfjs") : null;

/**
 * @param {WireTensor} tensor
 * @returns {Tensor}
 */
function readTensor({ dtype, shape, b64, data }) {
    if (b64 === undefined) return tf.tensor(new Float32Array(data ?? []), shape);
    const bytes = Buffer.from(b64, "base64");
    const Values = dtype === "int32" ? Int32Array : Float32Array;
    return tf.tensor(new Values(bytes.buffer, bytes.byteOffset, bytes.length / 4), shape);
}

/**
 * @param {Tensor} tensor
 * @param {boolean} packed
 * @returns {string}
 */
function writeTensor(tensor, packed) {
    const values = tensor.dataSync();
    const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength);
    const payload = packed
        ? `"b64":"${bytes.toString("base64")}"`
        : `"data":${JSON.stringify(Array.from(values))}`;
    return `{"dtype":"${tensor.dtype}","shape":[${tensor.shape}],${payload}}`;
}

/**
 * @param {(x: Tensor) => Tensor} f
 * @returns {Program}
 */
function withInputGradient(f) {
    const both = tf.valueAndGrad(f);
    return ({ x }) => {
        const { value, grad } = both(x);
        return [value, grad];
    };
}

/** @returns {Program} */
function chain() {
    return withInputGradient((x) => x.sigmoid().atan().mul(x).add(x.floor()).asinh());
}

/** @returns {Program} */
function mlp() {
    const { inputs } = JSON.parse(readFileSync(spec.model, "utf8"));
    const layers = [0, 1, 2].map((i) =>
        ["w", "b"].map((part) => readTensor(inputs[`layer${i}_${part}`])));
    return withInputGradient((x) =>
        layers.reduce((a, [b, bias]) => tf.fused.matMul({ a, b, bias }).tanh(), x));
}

/** @returns {Promise<Program>} */
async function forward() {
    const json = JSON.parse(readFileSync(spec.model, "utf8"));
    /** @type {{paths: string[], weights: object[]}[]} */
    const groups = json.weightsManifest;
    const shards = groups.flatMap((group) => group.paths)
        .map((path) => readFileSync(join(dirname(spec.model), path)));
    const source = tf.io.fromMemory({
        ...json,
        weightSpecs: groups.flatMap((group) => group.weights),
        weightData: new Uint8Array(Buffer.concat(shards)).buffer,
    });
    if (json.modelTopology.node) {
        const graph = await tf.loadGraphModel(source);
        return (inputs, outputs) => [graph.execute(inputs, outputs)].flat();
    }
    const layers = await tf.loadLayersModel(source);
    return (inputs) => [layers.predictOnBatch(Object.values(inputs))].flat();
}

/**
 * Only the inputs and the names of the results are read. The graph is in the program.
 * @param {Program} program
 * @param {string} body
 * @returns {string}
 */
function answer(program, body) {
    const { inputs, outputs, gradients, encoding } = JSON.parse(body);
    return tf.tidy(() => {
        for (const name of Object.keys(inputs)) inputs[name] = readTensor(inputs[name]);
        const results = program(inputs, outputs);
        /** @type {(names: string[]) => string} */
        const section = (names) =>
            names.map((name) => `"${name}":${writeTensor(results.shift(), encoding === "b64")}`)
                .join();
        return `{"outputs":{${section(outputs)}},"gradients":{${section(gradients?.wrt ?? [])}}}`;
    });
}

/** @param {unknown} address */
function announce(address) {
    console.log(`listening on http://127.0.0.1:${/** @type {{port: number}} */ (address).port}`);
}

async function serve() {
    load("@tensorflow/tfjs-backend-wasm");
    tf.enableProdMode();
    if (!(await tf.setBackend("wasm"))) throw new Error("the wasm backend did not start");
    /** @type {Record<string, () => Program | Promise<Program>>} */
    const programs = { chain, mlp, forward };
    const program = await programs[spec.program]();
    const server = createServer((request, response) => {
        /** @type {Buffer[]} */
        const chunks = [];
        request.on("data", (chunk) => chunks.push(chunk));
        request.on("end", () => {
            response.end(answer(program, Buffer.concat(chunks).toString("latin1")), "latin1");
        });
    });
    server.listen(0, "127.0.0.1", () => cluster.isPrimary && announce(server.address()));
}

function supervise() {
    const workers = Array.from({ length: spec.processes }, () => cluster.fork());
    let listening = 0;
    let living = workers.length;
    const stop = () => workers.forEach((worker) => worker.process.kill("SIGKILL"));
    cluster.on("listening", (_, address) => ++listening === workers.length && announce(address));
    cluster.on("exit", () => (--living ? stop() : process.exit()));
    process.on("SIGTERM", stop);
}

if (serves) await serve();
else supervise();
