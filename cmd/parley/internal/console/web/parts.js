// The pieces that views are made of.
import { h } from './dom.js';
import { count, words } from './format.js';
import { go, here, href, route } from './route.js';

export const link = (view, params, ...text) => h('a', { href: href(view, params) }, ...text);
// The broker's own names, such as parley/sink, have no groups to show.
const reserved = (service) => service?.startsWith('parley/');
export const serviceLink = (service) => (reserved(service) ? service : link('groups', { service }, service));
export const groupLink = (service, group) => group && (reserved(service) ? group : link('group', { service, group }, group));
export const statusLink = ({ name, dropped }) => (dropped ? link('dead', { service: name }, name) : serviceLink(name));
export const dialogLink = (dialog) => dialog && h('a.mono', { href: href('dialog', { dialog }) }, dialog);
export const positionLink = (position, text = position) => h('a.mono', { href: here({ at: position }), title: 'Show this page as it was then' }, text);

const tones = {
  bad: ['parked', 'silent', 'failed', 'dead_lettered', 'dead_letters', 'error', 'no_reader', 'full', 'stuck', 'dropped', 'undeclared'],
  warn: ['retrying', 'paused', 'loading', 'skipped', 'not_ended', 'no_peer', 'key_expired', 'state_expired', 'lingering', 'will_go', 'queue_paused'],
  good: ['active', 'leader', 'open', 'consumed', 'resumed', 'redriven', 'ready'],
  info: ['locked', 'limited', 'standby', 'queued', 'in_line', 'waits_for_peer', 'owes_answer', 'key_set'],
};
export const tone = (state) => Object.keys(tones).find((name) => tones[name].includes(state)) ?? 'calm';
export const badge = (state, text = words(state)) => h(`span.badge.${tone(state)}`, text);

export const heading = (trail, title, ...beside) => h('div.heading',
  h('div', trail.length > 0 && h('nav.trail', { 'aria-label': 'Breadcrumb' }, trail.map((step) => h('span', step))), h('h1', title)),
  h('div.row', beside));

export const card = (title, ...body) => h('section.card', { 'data-key': title }, h('h2', title), body);
export const empty = (text) => h('p.empty', text);
export const notice = (kind, ...text) => h(`p.notice.${kind}`, { role: kind === 'bad' && 'alert' }, text);
export const figure = (n, kind) => h(n ? `span.${kind ?? 'some'}` : 'span.muted', count(n));

export const tiles = (...all) => h('div.tiles', all.map(([label, value, kind]) =>
  h('div.tile', h('span.muted', label), h('strong', { class: value ? kind : undefined }, typeof value === 'number' ? count(value) : value))));

// droppedService stands in for the pages of a service of which only dead letters are left.
export const droppedService = (service) => [
  heading([link('groups', {}, 'Groups')], service),
  notice('warn', 'The catalog has no such service. ', link('dead', { service }, 'See its dead letters')),
];

export const details = (pairs) => h('dl', Object.entries(pairs).filter(([, value]) => value)
  .map(([name, value]) => [h('dt', name), h('dd', value)]));

// Columns are { Title: cell of a row }. A title that starts with # heads numbers, and with _ is only read aloud.
export function table(rows, keyOf, columns, none) {
  if (!rows.length) return empty(none);
  const all = Object.entries(columns).map(([title, cell]) =>
    ({ title: title.replace(/^[#_]/, ''), cell, kind: { '#': 'number', _: 'end' }[title[0]] }));
  return h('div.scroll', h('table',
    h('thead', h('tr', all.map(({ title, kind }) => h('th', { scope: 'col', class: kind }, kind === 'end' ? h('span.aloud', title) : title)))),
    h('tbody', rows.map((row) => h('tr', { 'data-key': keyOf(row) }, all.map(({ cell, kind }) => h('td', { class: kind }, [cell(row)])))))));
}

export function pager(next, onward = 'Next page') {
  const later = route().params.after;
  if (!next && !later) return undefined;
  return h('nav.pager', { 'aria-label': 'Pages' },
    later && h('a.button', { href: here({}) }, 'First page'), next && h('a.button', { href: here({ after: next }) }, onward));
}

// filters is a form whose fields, { name: label }, are parameters of the URL.
export function filters(fields, submit = 'Filter') {
  const { view, params } = route();
  const onsubmit = (event) => {
    event.preventDefault();
    go(here(Object.fromEntries(new FormData(event.target))));
  };
  return h('form.filters', { onsubmit, role: 'search', 'data-key': `filters of ${view}` },
    Object.entries(fields).map(([name, label]) =>
      h('input', { name, value: params[name] ?? '', placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false' })),
    h('button', submit));
}

// tabs choose a parameter's value among [value, label] pairs.
export const tabs = (name, chosen, choices) => h('nav.tabs', { 'aria-label': name },
  choices.map(([value, label]) => h('a', { href: here({ [name]: value }), 'aria-current': value === chosen && 'true' }, label)));
