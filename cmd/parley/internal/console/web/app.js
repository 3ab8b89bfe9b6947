// Shows the view that the URL names, and keeps the present one fresh.
import { asker } from './api.js';
import { h, patch } from './dom.js';
import { notice } from './parts.js';
import { route } from './route.js';
import { side } from './side.js';
import { timeline } from './timeline.js';
import { dead, letter } from './views/dead.js';
import { dialog } from './views/dialog.js';
import { dialogs } from './views/dialogs.js';
import { group } from './views/group.js';
import { groups } from './views/groups.js';
import { key, keys } from './views/keys.js';
import { log } from './views/log.js';
import { services } from './views/services.js';

const refreshMillis = 2000;
const views = new Map(Object.entries({ services, groups, group, dialogs, dialog, keys, key, dead, letter, log }));
const [main, aside, bar] = ['main', 'side', 'timeline'].map((id) => document.getElementById(id));

let rendering, timer, line, paused = false, shown;

async function render() {
  clearTimeout(timer);
  rendering?.abort();
  const { signal } = rendering = new AbortController();
  const { view, params } = route();
  const url = location.hash, began = performance.now();
  const ask = asker(params.at, signal, (percent) => {
    if (shown?.url !== url && percent > 0) patch(main, h('div', notice('warn', `Reading history: ${percent}%`)));
  });
  main.ariaBusy = shown?.url !== url;
  patch(aside, side(view, line?.broker));

  let page, failure;
  try {
    line = await ask('timeline').catch((error) => {
      // The present can be shown without history.
      if (params.at !== undefined || error.code === undefined) throw error;
    });
    if (!views.has(view)) throw new Error('There is no such page.');
    const readOnly = line?.read_only;
    const live = params.at === undefined && !readOnly;
    page = await views.get(view)({ ask, params, live, readOnly, until: line?.at?.time });
  } catch (error) {
    failure = notice('bad', error.message);
  }
  if (signal.aborted) return;

  patch(aside, side(view, line?.broker));
  patch(bar, timeline(line, params.at, paused, togglePause));
  const arrived = shown && shown.view !== view;
  // Through an outage, what was last seen stays below the error.
  const stale = failure && shown?.url === url && main.querySelector('.view');
  if (stale) patch(main.firstChild, failure);
  else patch(main, h('div', failure), h('div.view', { 'data-key': view }, page));
  shown = { url, view };
  main.ariaBusy = false;
  document.title = `${main.querySelector('h1')?.textContent ?? 'Error'} · Parley`;
  if (arrived) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  // A view that is slow to make must not keep the broker's process busy.
  const rest = failure ? refreshMillis : Math.max(refreshMillis, 4 * (performance.now() - began));
  if (failure || params.at === undefined && !line?.read_only) timer = setTimeout(refresh, rest);
}

function refresh() {
  if (paused || document.hidden || !getSelection().isCollapsed) timer = setTimeout(refresh, refreshMillis);
  else render();
}

function togglePause() {
  paused = !paused;
  render();
}

addEventListener('hashchange', render);
addEventListener('changed', render);
addEventListener('keydown', (event) => {
  const field = main.querySelector('.filters input');
  if (event.key === '/' && field && !event.target.matches('input')) {
    event.preventDefault();
    field.focus();
  }
});
render();
