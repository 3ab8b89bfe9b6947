// Shows the view that the URL names, keeps the present one fresh, and tells when it is not.
import { asker } from './api.js';
import { h, patch } from './dom.js';
import { arrive, keepFocus } from './focus.js';
import { route } from './route.js';
import { side } from './side.js';
import { timeline } from './timeline.js';
import { draw, refused } from './views.js';

const refreshMillis = 2000;
const longestRestMillis = 30_000;
// The broker is asked this often whether it is there, and has this long to answer.
const pulseMillis = 1000;
const pulsePatienceMillis = 3000;
// A page is behind once it has missed two refreshes.
const behindMillis = 3 * refreshMillis;

const [main, aside, bar] = ['main', 'side', 'timeline'].map((id) => document.getElementById(id));

let rendering, timer, line, progress, paused = false;
// shown tells of the page: its url, when it was made and how long that took.
let shown;
// These are the errors of the last pulse and of the last rendering, if the broker gave no answer.
let silence, outage;

const isLive = () => route().params.at === undefined && !line?.read_only;
const isHeld = () => !getSelection().isCollapsed;

function freshness() {
  if (silence || outage) return 'no answer';
  if (paused) return 'paused';
  if (shown?.url !== location.hash) return 'loading';
  if (isHeld()) return 'held';
  return Date.now() - shown.made > behindMillis ? 'behind' : 'live';
}

function drawBar() {
  const trouble = (isLive() && silence) || outage;
  const state = isLive() ? freshness() : line?.read_only && route().params.at === undefined ? 'stored' : 'past';
  patch(bar, timeline({ line, state, paused, trouble, progress, made: shown?.made, togglePause, redraw: drawBar }));
  for (const button of main.querySelectorAll('.action')) button.disabled = Boolean(trouble);
}

async function load(ask, { view, params }) {
  const span = await ask('timeline').catch((error) => {
    // The present can be shown without history.
    if (params.at !== undefined || line?.read_only || error.name === 'AbortError') throw error;
  });
  const readOnly = (span ?? line)?.read_only;
  const live = params.at === undefined && !readOnly;
  const { time, epoch } = live ? await ask('outline', { limit: 1 }) : span.at;
  const page = {
    ask, params, live, readOnly, broker: (span ?? line)?.broker, now: time, until: span?.at?.time,
    // What a view has kept from an earlier refresh holds while these do.
    era: [epoch, span?.oldest.position],
  };
  return draw(view, page).then((content) => ({ span, content }), (failure) => ({ span, failure }));
}

async function render(isRefresh) {
  clearTimeout(timer);
  rendering?.abort();
  rendering = new AbortController();
  const { signal } = rendering;
  const url = location.hash;
  const place = route();
  const isNew = shown?.url !== url;
  const began = Date.now();
  main.ariaBusy = isNew;
  patch(aside, side(place.view, line?.broker));
  drawBar();

  const ask = asker(place.params.at, signal, (percent) => {
    progress = isNew ? percent : undefined;
    drawBar();
  });
  const { span, content, failure } = await load(ask, place).catch((error) => ({ failure: error }));
  if (signal.aborted) return;
  progress = undefined;
  outage = failure?.outage ? failure : undefined;
  // Through an outage, what was last seen stays. So does text that was selected meanwhile.
  const stays = !isNew && (outage || isRefresh && isHeld());
  // A view that is slow to make must not keep the broker's process busy. One stall does not make it slow.
  const took = Date.now() - began;
  const rest = failure || isNew ? 0 : 4 * Math.min(took, shown.took);
  if (!stays) {
    line = span ?? line;
    show(place, failure ? refused(place, failure) : content, url, failure ? 0 : took);
  }
  drawBar();
  if (outage || isLive()) timer = setTimeout(refresh, Math.min(Math.max(refreshMillis, rest), longestRestMillis));
}

function show({ view }, content, url, took) {
  patch(aside, side(view, line?.broker));
  patch(main, h('div.view', { 'data-key': view }, content));
  main.ariaBusy = false;
  document.title = `${main.querySelector('h1').textContent} · Parley`;
  keepFocus();
  if (shown) arrive(shown.url, url);
  shown = { url, took, made: Date.now() };
}

function refresh() {
  if (paused && isLive() && !outage || document.hidden || isHeld()) timer = setTimeout(refresh, pulseMillis);
  else render(true);
}

// A pause drops the refresh that is on its way, so that the page stays exactly as it is.
function togglePause() {
  paused = !paused;
  if (!paused) {
    render();
  } else if (shown?.url === location.hash) {
    rendering.abort();
    outage = undefined;
    drawBar();
  }
}

// The pulse is apart from the refresh, which may be slow, paused, or stuck on a broker that hangs.
async function pulse() {
  if (isLive() && !document.hidden) {
    const wasSilent = silence;
    const ask = asker(undefined, AbortSignal.timeout(pulsePatienceMillis));
    silence = await ask('outline', { limit: 1 }).then(() => undefined, (error) => error);
    if (wasSilent && !silence && isLive()) {
      clearTimeout(timer);
      refresh();
    }
    drawBar();
  }
  setTimeout(pulse, pulseMillis);
}

addEventListener('hashchange', () => render());
addEventListener('changed', () => render());
document.addEventListener('selectionchange', drawBar);
addEventListener('keydown', (event) => {
  const field = main.querySelector('.filters input');
  if (event.key === '/' && field && !event.target.closest('input, textarea, dialog')) {
    event.preventDefault();
    field.focus();
  }
});
render();
setTimeout(pulse, pulseMillis);
