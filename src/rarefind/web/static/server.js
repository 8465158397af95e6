// Requests to rarefind.

import { WORDS, carry } from "./channel.js";

/** This tab cannot reach the run that it was opened for. */
export class Unreachable extends Error {}

/** The server has turned the request down, and would do so again. */
export class Refused extends Error {}

const RESTARTED =
  "rarefind was started again, under a new address. Every confirmed answer is safe: open the address that it printed.";

async function post(name, fields) {
  let response;
  try {
    response = await carry(name, JSON.stringify(fields));
  } catch {
    throw new Unreachable(WORDS.stopped);
  }
  if (response.ok) return response;
  if (response.status === 403) throw new Unreachable(RESTARTED);
  // Any other reply that is not ours comes from a proxy, which has found nobody behind it.
  if (!response.headers.get("content-type")?.includes("json")) throw new Unreachable(WORDS.stopped);
  const { error } = await response.json();
  throw response.status === 400 ? new Refused(error) : new Error(error);
}

export const request = async (name, fields = {}) => (await post(name, fields)).json();

export const requestFile = async (name, fields = {}) => (await post(name, fields)).blob();

export async function download(name, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await requestFile(name));
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
