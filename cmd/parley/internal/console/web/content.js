// Shows bodies, values, states and reasons. They come as text, and only their start if they are long.
import { whole } from './api.js';
import { h, patch } from './dom.js';
import { bytes } from './format.js';

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{[]\s*[}\]]|[{}[\],:]|\s+/gs;
const mostIndentedBytes = 500_000;
const deepestIndent = 20;
const briefLength = 60;

// Some encoders escape these for the sake of HTML.
const signs = { '\\u003c': '<', '\\u003e': '>', '\\u0026': '&' };

// indent works on the text. Parsing would reorder keys that are numbers, and drop repeated ones.
export function indent({ form, text }) {
  if (form !== 'json' || text.length > mostIndentedBytes) return text;
  let depth = 0;
  const lineBreak = (change) => {
    depth += change;
    return `\n${'  '.repeat(Math.min(depth, deepestIndent))}`;
  };
  return text.replace(tokens, (token) => {
    if (token === '{' || token === '[') return token + lineBreak(1);
    if (token === '}' || token === ']') return lineBreak(-1) + token;
    if (token === ',') return token + lineBreak(0);
    if (token === ':') return ': ';
    return token.trim() && token.replace(/\\u00(?:3c|3e|26)|\\./g, (escape) => signs[escape] ?? escape);
  });
}

async function showAll(content, button) {
  const place = button.parentNode;
  button.textContent = 'Loading…';
  try {
    patch(place, inside(await whole(content)));
  } catch (error) {
    patch(place, inside(content), h('p.bad', { role: 'alert' }, error.message));
  }
}

const inside = (content) => [
  content.form === 'base64' && h('p.muted', 'Bytes, in base64'),
  h(content.form === 'headers' ? 'pre.muted' : 'pre', indent(content), content.digest && '…'),
  content.digest && h('button.whole', { onclick: ({ currentTarget }) => showAll(content, currentTarget) },
    `Show all ${bytes(content.size)}`),
];

// A refresh leaves a cut content alone, so that it stays whole once it has been fetched.
export const block = (content) => content
  && h('div.content', { 'data-key': content.digest, 'data-own': Boolean(content.digest) }, inside(content));

function loadAll({ target }) {
  if (target.open) target.querySelectorAll('.whole').forEach((button) => button.click());
}

// folded fetches the rest of its contents when it is opened.
export const folded = (selector, summary, ...body) => h(`details.${selector}`, { ontoggle: loadAll },
  h('summary', summary), h('div.unfolded', body));

// brief takes one line, and unfolds if that is not enough.
export function brief(content) {
  if (!content) return undefined;
  if (content.text.length <= briefLength && !content.digest) return h('code', content.text);
  return folded('value', h('code', content.text.slice(0, briefLength), '…'), block(content));
}

// withheld stands for the value of a key, or of a fact about one, that the browser never gets.
export const withheld = (key) => (key.secret ? h('span.masked', '•••••• secret')
  : key.too_large && h('span.muted', 'too large for max_payload'));
