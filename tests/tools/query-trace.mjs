// Loads a trace in Perfetto's trace processor, and prints a line of JSON rows for each query.
//
//     node query-trace.mjs TRACE SQL...
//
// The processor is the WebAssembly one from Perfetto's interface. It expects to be a web worker, so
// it runs in a context that imitates one, and is spoken to in its own protobuf messages.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createContext, runInContext } from "node:vm";
import protobuf from "protobufjs";
import { versionFolder } from "./perfetto-ui.mjs";

// Only the fields that are used here, under the numbers of Perfetto's trace_processor.proto.
const Stream = protobuf
  .parse(`
    syntax = "proto2";
    message Stream { repeated Call calls = 1; }
    message Call {
      optional int64 sequence = 1;
      optional int32 method = 2;
      optional string fatal = 5;
      optional bytes data = 101;
      optional Query query = 103;
      optional Appended appended = 201;
      optional Answer answer = 203;
      optional Finalized finalized = 212;
    }
    message Query { optional string sql = 1; }
    message Appended { optional string error = 2; }
    message Finalized { optional string error = 1; }
    message Answer { repeated string columns = 1; optional string error = 2; repeated Batch batches = 3; }
    message Batch {
      repeated int32 types = 1 [packed = true];
      repeated int64 integers = 2 [packed = true];
      repeated double floats = 3 [packed = true];
      optional string texts = 5;
    }`)
  .root.lookupType("Stream");

const Method = { append: 1, finalize: 2, query: 3 };
const CellType = { integer: 2, float: 3, text: 4 };
const PIECE_BYTES = 1 << 22;

/** @typedef {string | number | null} Cell */
/** @typedef {{types: number[], integers: number[], floats: number[], texts?: string}} Batch */
/** @typedef {{error?: string}} Outcome */
/** @typedef {Outcome & {columns: string[], batches: Batch[]}} Answer */
/** @typedef {{fatal?: string, appended?: Outcome, finalized?: Outcome, answer?: Answer}} Reply */
/** @typedef {(call: object) => Reply[]} Engine */

/** @returns {import("node:vm").Context} a worker's global scope that loads from `folder` */
function workerScope(/** @type {string} */ folder) {
  const load = (/** @type {string} */ url) =>
    new Uint8Array(readFileSync(join(folder, basename(url)))).buffer;
  const scope = createContext({
    console: { log() {}, warn() {}, error: console.error },
    location: { href: "http://localhost/" },
    WorkerGlobalScope: class {},
    XMLHttpRequest: class {
      open(/** @type {string} */ _method, /** @type {string} */ url) {
        this.response = load(url);
      }
      send() {}
    },
    ...{ URL, TextDecoder, TextEncoder, performance, crypto, setTimeout, clearTimeout },
  });
  runInContext("globalThis.self = globalThis; delete WebAssembly.instantiateStreaming;", scope);
  return scope;
}

/** @returns {Promise<Engine>} a function that makes one call, and throws if it fails */
async function startEngine() {
  const folder = versionFolder();
  const scope = workerScope(folder);
  runInContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), scope);
  const WorkerBytes = runInContext("Uint8Array", scope);

  /** @type {Buffer[]} */
  const received = [];
  const port = {
    postMessage: (/** @type {Uint8Array} */ bytes) => received.push(Buffer.from(bytes)),
    onmessage: (/** @type {{data: Uint8Array}} */ _message) => {},
  };
  scope.onmessage({ data: port });
  await nextTurn();

  let sequence = 0;
  return (call) => {
    const request = Stream.encode({ calls: [{ sequence: sequence++, ...call }] }).finish();
    port.onmessage({ data: new WorkerBytes(request) });
    const stream = Stream.decode(Buffer.concat(received.splice(0)));
    /** @type {Reply[]} */
    const replies = Stream.toObject(stream, { longs: Number, arrays: true }).calls;
    for (const { fatal, appended, finalized, answer } of replies) {
      const error = fatal || appended?.error || finalized?.error || answer?.error;
      if (error) {
        throw new Error(error);
      }
    }
    return replies;
  };
}

/** @returns {Cell[]} the batch's cells, row by row */
function cellsOf(/** @type {Batch} */ batch) {
  /** @type {Record<number, Iterator<Cell>>} */
  const sources = {
    [CellType.integer]: batch.integers.values(),
    [CellType.float]: batch.floats.values(),
    [CellType.text]: (batch.texts ?? "").split("\0").values(),
  };
  return batch.types.map((type) => sources[type]?.next().value ?? null);
}

/** @returns {Record<string, Cell>[]} */
function query(/** @type {Engine} */ engine, /** @type {string} */ sql) {
  const answers = engine({ method: Method.query, query: { sql } }).flatMap((r) => r.answer ?? []);
  const columns = answers[0].columns;
  const cells = answers.flatMap((answer) => answer.batches).flatMap(cellsOf);
  return Array.from({ length: cells.length / columns.length }, (_, row) =>
    Object.fromEntries(columns.map((name, column) => [name, cells[row * columns.length + column]])),
  );
}

const [path, ...queries] = process.argv.slice(2);
const engine = await startEngine();
const trace = readFileSync(path);
for (let start = 0; start < trace.length; start += PIECE_BYTES) {
  engine({ method: Method.append, data: trace.subarray(start, start + PIECE_BYTES) });
}
engine({ method: Method.finalize });
for (const sql of queries) {
  console.log(JSON.stringify(query(engine, sql)));
}
