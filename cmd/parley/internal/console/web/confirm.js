// The question before a change, and the word on how it went.
import { h, patch } from './dom.js';
import { count } from './format.js';

const listedNames = 8;
let toastTimer;

export function toast(kind, ...text) {
  const place = document.getElementById('toast');
  patch(place, h(`p.notice.${kind}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(place), kind === 'good' ? 5000 : 20000);
}

export const listing = (items, show) => items.length > 1 && h('ul.listing',
  items.slice(0, listedNames).map((item) => h('li', show(item))),
  items.length > listedNames && h('li.muted', `and ${count(items.length - listedNames)} more`));

// confirm asks, and on a yes calls run with the values of the fields and with a job, which has the signal
// of the button Stop and shows progress. After an error, a question with fields stays open to be corrected.
export const confirm = ({ verb, title, effect, list, fields, destroys, run }) => new Promise((resolve, reject) => {
  const dialog = document.getElementById('confirm');
  const stop = new AbortController();
  const remark = h('p.remark', { role: 'status' });
  const yes = h(destroys ? 'button.primary.destroys' : 'button.primary', verb);
  const onclick = (event) => {
    event.preventDefault();
    if (yes.disabled) stop.abort();
    else dialog.close();
    if (!yes.disabled) resolve();
  };
  const no = h('button', { type: 'button', value: 'no', onclick }, 'Cancel');
  const setRunning = (running) => {
    if (running) no.focus();
    yes.disabled = running;
    no.textContent = running ? 'Stop' : 'Cancel';
    window.onbeforeunload = running ? (event) => event.preventDefault() : null;
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const job = { signal: stop.signal, tell: (text) => patch(remark, text) };
    setRunning(true);
    try {
      resolve(await run(Object.fromEntries(new FormData(event.target)), job));
      dialog.close();
    } catch (error) {
      patch(remark, h('span.bad', error.message));
      // After an outage the change may have been made, so it must not be offered again.
      if (fields && !error.outage) return;
      dialog.close();
      reject(error);
    } finally {
      setRunning(false);
    }
  };
  dialog.replaceChildren(h('form', { onsubmit },
    h('h2', { id: 'confirm-title' }, title), list, h('p.muted', effect), fields, remark, h('div.row', no, yes)));
  dialog.oncancel = onclick;
  dialog.showModal();
});
