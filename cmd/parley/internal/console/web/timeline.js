// The bar that picks the moment which every view shows, and tells how fresh that is.
import { asker } from './api.js';
import { toast } from './confirm.js';
import { h } from './dom.js';
import { capital, instant, span } from './format.js';
import { go, here, route } from './route.js';

const settleMillis = 120;
// Presses of an arrow key that are further apart than this are steps of their own in the browser's history.
const burstMillis = 1000;

// gesture is the last drag, or burst of presses: the position that it has reached, and the URL that it has set.
let gesture = {};
let dragging = false;

function beginDrag({ target }) {
  dragging = true;
  gesture = { max: target.max };
}

for (const name of ['pointerup', 'pointercancel']) {
  addEventListener(name, () => {
    if (dragging) gesture.movedAt = 0;
    dragging = false;
  });
}

// One gesture is one step back in the browser's history.
function slide({ target }) {
  const goesOn = dragging || Date.now() - gesture.movedAt < burstMillis;
  clearTimeout(gesture.timer);
  const own = goesOn ? gesture : {};
  gesture = own;
  own.position = target.value;
  own.movedAt = Date.now();
  own.timer = setTimeout(() => {
    own.timer = undefined;
    const url = here({ at: own.position });
    if (own.url === location.hash) location.replace(url);
    else go(url);
    own.url = url;
  }, settleMillis);
}

// What was typed becomes a position, so that the URL keeps its meaning.
async function jump(event, near) {
  event.preventDefault();
  const field = event.target.elements.moment;
  try {
    const point = await asker()('moment', { text: field.value, near });
    go(here({ at: point?.position }));
    field.value = '';
  } catch (error) {
    toast('bad', error.message);
  }
}

// The slider shows where it has been put, not the page that is still on its way: else it would jump back.
function slider(line, point, redraw) {
  const { at } = route().params;
  const wanted = gesture.timer ? gesture.position : /^\d+$/.test(at) ? at : point?.position;
  const oninput = (event) => {
    slide(event);
    redraw();
  };
  return h('input', {
    type: 'range', 'aria-label': 'Position in history', disabled: !line, oninput, onpointerdown: beginDrag,
    min: line?.oldest.position, max: dragging ? gesture.max : line?.latest.position, value: wanted,
  });
}

const tones = { live: 'good', past: 'warn', behind: 'warn', 'no answer': 'bad' };

function remark({ state, trouble, progress, made }) {
  const age = made && `This page is ${span(Math.max(0, Date.now() - made) / 1000)} old.`;
  // A screen reader would say the alert again each second.
  const unspokenAge = h('span', { 'aria-hidden': 'true' }, age);
  if (trouble) return h('p.remark.bad', { role: 'alert' }, trouble.message, ' ', unspokenAge);
  if (progress > 0) return h('p.remark.warn', `Reading history: ${progress}%`);
  return state === 'behind' && h('p.remark.warn', age);
}

export function timeline(bar) {
  const { line, state, paused, togglePause, redraw } = bar;
  const point = line?.at ?? line?.latest;
  const title = state === 'held' && 'The page stands still while text is selected';
  const onward = state === 'past'
    ? h('a.button.primary', { href: here({ at: undefined }) }, line?.read_only ? 'Go to the end' : 'Back to live')
    : state !== 'stored' && h('button', { type: 'button', onclick: togglePause }, paused ? 'Follow' : 'Pause');
  return [
    h('form.timeline', { onsubmit: (event) => jump(event, point?.time), 'data-state': state },
      h(`span.badge.${tones[state] ?? 'calm'}`, { title }, capital(state)),
      h('span.moment', point?.time && instant(point.time), point && h('span.muted', ` · position ${point.position}`)),
      slider(line, point, redraw),
      h('input', {
        name: 'moment', placeholder: 'Go to: -10m, 1042', autocomplete: 'off',
        'aria-label': 'Go to a position, a time or a time ago',
      }),
      onward),
    remark(bar),
  ];
}
