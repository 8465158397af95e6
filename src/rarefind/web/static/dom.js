// Elements are built from text nodes only, so markup in the user's text shows as text.

export const byId = (id) => document.getElementById(id);

export const figure = new Intl.NumberFormat("en").format;

export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Unlike `crypto.randomUUID`, this is there on a page that is not served securely, as a notebook's may be. */
export const randomName = () => crypto.getRandomValues(new BigUint64Array(2)).join("");

/** Give an element this text, and hide it if there is none. */
export function showText(id, text) {
  byId(id).textContent = text || "";
  byId(id).hidden = !text;
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return node;
}

export const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** A column's name as nodes, which may break after an underscore. */
export const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function updated(node, model) {
  if (node.isEqualNode(model)) return node;
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  node.replaceChildren(...model.childNodes);
  return node;
}

/** Show these items. One with a known `data-name` stays the same element, so a click in progress is not lost. */
export function refill(container, items) {
  const focused = container.contains(document.activeElement) ? document.activeElement.dataset.name : undefined;
  const known = new Map([...container.children].map((node) => [node.dataset.name, node]));
  known.delete(undefined);
  const nodes = items.map((item) => (known.has(item.dataset.name) ? updated(known.get(item.dataset.name), item) : item));
  for (const node of [...container.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, i) => node === container.children[i] || container.insertBefore(node, container.children[i] ?? null));
  focusNamed(container, focused);
}

export function focusNamed(container, name) {
  [...container.querySelectorAll("[data-name]")].find((node) => node.dataset.name === name)?.focus();
}
