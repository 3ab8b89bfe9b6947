// Builds elements and patches the page. Text only ever becomes text nodes.

const unseen = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

// Characters that could hide or reorder text are spelled as in JSON.
const plain = (text) => String(text).replace(unseen, (c) => '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));

// A run of right-to-left words is isolated, or it would take the numbers and signs around it along.
const rtl = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]+`;
const rtlRun = new RegExp(`(${rtl}(?: ${rtl})*)`, 'u');

function isolated(text) {
  const element = document.createElement('bdi');
  element.textContent = text;
  return element;
}

const texts = (text) => plain(text).split(rtlRun)
  .flatMap((part, i) => (i % 2 ? isolated(part) : part ? new Text(part) : []));

const present = (value) => value !== undefined && value !== null && value !== false;
const nodes = (children) => children.flat(Infinity).filter(present)
  .flatMap((child) => (child instanceof Node ? child : texts(child)));

const handlers = ['onclick', 'onsubmit', 'oninput', 'onchange', 'ontoggle', 'onpointerdown', 'onpointermove'];

const builder = (namespace) => (selector, ...children) => {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElementNS(namespace, tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) element[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? '' : value);
  }
  for (const name of classes) element.classList.add(name);
  for (const child of nodes(children)) element.append(child);
  if (tag === 'select') element.value = attributes.value;
  return element;
};

// h('a.button', { href }, ...children) makes an HTML element, and svg one of SVG.
export const h = builder('http://www.w3.org/1999/xhtml');
export const svg = builder('http://www.w3.org/2000/svg');

// patch changes only what differs, so that a refresh keeps focus, typing and what has been unfolded.
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const keyOf = (node) => node.dataset?.key;
  const keyed = new Map([...parent.childNodes].filter(keyOf).map((node) => [keyOf(node), node]));
  wanted.forEach((next, i) => {
    const here = parent.childNodes[i] ?? null;
    const old = keyOf(next) ? keyed.get(keyOf(next)) : here && !keyOf(here) && here;
    keyed.delete(keyOf(next));
    if (old?.parentNode !== parent || old.nodeName !== next.nodeName) return parent.insertBefore(next, here);
    while (parent.childNodes[i] !== old) parent.childNodes[i].remove();
    update(old, next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  if ('own' in old.dataset) return;
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    // The content policy refuses a style attribute, and allows the property.
    if (name === 'style') old.style.cssText = next.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === 'value') old.value = value ?? '';
  }
  for (const name of handlers) old[name] = next[name];
  patch(old, [...next.childNodes]);
}
