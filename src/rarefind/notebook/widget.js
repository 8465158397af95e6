// The labelling page in a notebook. A frame keeps the page's keys and styles apart from the notebook's.

const CHECK_MILLISECONDS = 250; // how often to ask after a request that is taking long
const SILENCE_MILLISECONDS = 3000; // a free kernel replies within one second
const THEME_MILLISECONDS = 1000;
const HEIGHT = "clamp(480px, 100vh - 190px, 760px)"; // what a notebook's bars leave of the window

const WORDS = {
  slow: "The kernel has not replied yet. Your answer is kept, and is saved once the kernel is free.",
  stopped: "The notebook lost its connection to the kernel. Every confirmed answer is safe.",
};
const SILENT =
  "The kernel is busy or has been restarted. The page goes on once it is free; after a restart, run the cell again. " +
  "No answer is lost.";

/** One view's requests. Every view of the widget hears every reply, so an id names its view too. */
class Kernel {
  #model;
  #view = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #nSent = 0;
  #waiting = new Map();
  #checkedAt = null; // when the check that has no reply yet was sent
  #onSilence;
  #timer = setInterval(() => this.#check(), CHECK_MILLISECONDS);

  constructor(model, onSilence) {
    this.#model = model;
    this.#onSilence = onSilence;
    model.on("msg:custom", this.#receive);
  }

  /** Resolves to a Response, as `fetch` does. While the kernel is busy, the request waits in its queue. */
  carry = (name, body) =>
    new Promise((resolve, reject) => {
      const id = `${this.#view} ${this.#nSent++}`;
      this.#waiting.set(id, { resolve, reject, sentAt: performance.now() });
      this.#send({ kind: "request", id, name, body });
    });

  close() {
    clearInterval(this.#timer);
    this.#model.off("msg:custom", this.#receive);
  }

  #send(message) {
    try {
      this.#model.send(message);
    } catch {
      // The kernel is gone, which the next check shows as silence.
    }
  }

  /** Fetch the replies that took long. A check can be lost too, so one without a reply is sent again. */
  #check() {
    const now = performance.now();
    if (this.#checkedAt !== null) {
      if (now - this.#checkedAt < SILENCE_MILLISECONDS) return;
      this.#onSilence(true);
    } else if (![...this.#waiting.values()].some(({ sentAt }) => now - sentAt > CHECK_MILLISECONDS)) return;
    this.#checkedAt = now;
    this.#send({ kind: "check", id: this.#view, waiting: [...this.#waiting.keys()] });
  }

  #receive = ({ kind, id, status, isFile, lost }, buffers) => {
    if (!id.startsWith(this.#view)) return;
    this.#onSilence(false);
    if (kind === "checked") {
      this.#checkedAt = null;
      for (const lostId of lost) this.#take(lostId)?.reject(new Error(WORDS.stopped));
    } else {
      const headers = { "content-type": isFile ? "application/octet-stream" : "application/json" };
      this.#take(id)?.resolve(new Response(buffers[0], { status, headers }));
    }
  };

  #take(id) {
    const request = this.#waiting.get(id);
    this.#waiting.delete(id);
    return request;
  }
}

function styled(tag, style) {
  const node = document.createElement(tag);
  node.style.cssText = style;
  return node;
}

/** Each notebook names its themes in its own way, but in all of them a dark one has light text. */
function followTheme(frame) {
  const [, green] = getComputedStyle(frame).color.match(/[\d.]+/g) ?? [];
  frame.style.colorScheme = green > 128 ? "dark" : "light";
}

function render({ model, el }) {
  const frame = styled("iframe", `display: block; width: 100%; height: ${HEIGHT}; border: 0; border-radius: 8px`);
  frame.title = "The labelling page of rarefind";
  // Over the frame, so that the page's buttons stay put.
  const status = styled("div", "position: absolute; inset: 0 0 auto; padding: 8px 12px; background: #fff3cd; color: #533f03");
  status.role = "status";
  const box = styled("div", "position: relative");
  box.append(frame, status);
  el.append(box);

  function say(text) {
    if (status.textContent !== text) status.textContent = text;
    status.hidden = !text;
  }

  const kernel = new Kernel(model, (isSilent) => say(isSilent ? SILENT : ""));
  const themeTimer = setInterval(() => followTheme(frame), THEME_MILLISECONDS);

  async function load() {
    const { html, scope } = await (await kernel.carry("document", "")).json();
    frame.rarefind = { scope, WORDS, carry: kernel.carry };
    followTheme(frame);
    frame.srcdoc = html;
  }

  say("");
  load().catch((error) => say(`${error.message} Run the cell again.`));
  return () => {
    kernel.close();
    clearInterval(themeTimer);
  };
}

export default { render };
