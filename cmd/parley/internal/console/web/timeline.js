// The bar that picks the moment which every view shows.
import { toast } from './actions.js';
import { asker } from './api.js';
import { h } from './dom.js';
import { instant } from './format.js';
import { go, here } from './route.js';

let sliding;

function slide({ target }) {
  clearTimeout(sliding);
  const at = target.value;
  // One drag is one step back in the browser's history.
  sliding = setTimeout(() => (target.form.dataset.past ? location.replace(here({ at })) : go(here({ at }))), 120);
}

// A time ago becomes a position, so that the URL keeps its meaning.
async function jump(event) {
  event.preventDefault();
  const field = event.target.elements.moment;
  try {
    const line = await asker(field.value.trim())('timeline');
    go(here({ at: line.at?.position }));
    field.value = '';
  } catch (error) {
    toast('bad', error.message);
  }
}

export function timeline(line, at, paused, togglePause) {
  const past = at !== undefined;
  const point = line?.at ?? line?.latest;
  const state = past ? h('span.badge.warn', 'Past') : line?.read_only ? h('span.badge.calm', 'Stored') : h(`span.badge.${paused ? 'calm' : 'good'}`, paused ? 'Paused' : 'Live');
  return h('form.timeline', { onsubmit: jump, 'data-past': past && 'yes' },
    state,
    h('span.moment', point?.time && instant(point.time), point && h('span.muted', ` · position ${point.position}`)),
    h('input', {
      type: 'range', 'aria-label': 'Position in history', disabled: !line, oninput: slide,
      min: line?.oldest.position, max: line?.latest.position, value: point?.position,
    }),
    h('input', { name: 'moment', placeholder: 'Go to: -10m, 1042', 'aria-label': 'Go to a position, a time or a time ago', autocomplete: 'off' }),
    past ? h('a.button.primary', { href: here({ at: undefined }) }, line?.read_only ? 'Go to the end' : 'Back to live')
      : !line?.read_only && h('button', { type: 'button', onclick: togglePause }, paused ? 'Follow' : 'Pause'));
}
