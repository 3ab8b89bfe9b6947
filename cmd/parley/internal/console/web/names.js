// Shows the names that users choose, so that no two look the same.
import { h } from './dom.js';

// A name up to the first length stays on one line, and one beyond the second loses its middle.
const unbrokenLength = 24;
const wholeLength = 100;

const invisible = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const escaped = (text) =>
  text.split('').map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`).join('');

// spelled gives a name as a JSON string if it would otherwise hide something.
export function spelled(name) {
  const composed = name === name.normalize();
  if (composed && !/^$|^[ "]| $| {2}|\\/.test(name) && name.search(invisible) < 0) return name;
  return JSON.stringify(name).replace(composed ? invisible : /[^ -~]/gu, escaped);
}

function fingerprint(text) {
  const hash = [...text].reduce((sum, c) => Math.imul(sum ^ c.codePointAt(0), 16777619), 2166136261);
  return (hash >>> 8).toString(16).padStart(6, '0');
}

const marked = (text) => (text.startsWith('"')
  ? text.split(/( )/).map((part) => (part === ' ' ? h('span.space', part) : part)) : text);

export const wholeName = (text) =>
  h('span.name', { class: text.length > wholeLength && 'long' }, marked(spelled(text)));

export function name(text) {
  if (text === undefined) return undefined;
  const characters = [...spelled(text)];
  if (characters.length <= unbrokenLength) return h('span.name.short', marked(spelled(text)));
  if (characters.length <= wholeLength) return wholeName(text);
  // The fingerprint tells apart names that differ only in what is left out.
  return h('span.name', { title: spelled(text) }, characters.slice(0, 40).join(''),
    h('span.omitted', `…${fingerprint(text)}…`), characters.slice(-30).join(''));
}
