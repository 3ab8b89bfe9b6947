// The pieces that views are made of.
import { h } from './dom.js';
import { clock, count, instant, words } from './format.js';
import { name } from './names.js';
import { go, here, href, route } from './route.js';

export const link = (view, params, ...text) => h('a', { href: href(view, params) }, ...text);
// The broker's own names, such as parley/sink, have no groups to show.
const reserved = (service) => service?.startsWith('parley/');
export const serviceLink = (service) =>
  service && (reserved(service) ? service : link('groups', { service }, name(service)));
export const groupLink = (service, group) =>
  group && (reserved(service) ? group : link('group', { service, group }, name(group)));
export const statusLink = (service) =>
  (service.dropped ? link('dead', { service: service.name }, name(service.name)) : serviceLink(service.name));
export const dialogLink = (dialog) => dialog && h('a.mono', { href: href('dialog', { dialog }) }, dialog);
export const positionLink = (position, text = position) =>
  h('a.mono', { href: here({ at: position }), title: 'Show this page as it was then' }, text);
export const when = ({ time, position }) =>
  h('span.when', h('time', { title: instant(time) }, clock(time)), ' ', positionLink(position));

const tones = {
  bad: ['parked', 'silent', 'failed', 'dead_lettered', 'dead_letters', 'error', 'no_reader', 'full', 'at_quota',
    'stuck', 'dropped', 'undeclared'],
  warn: ['retrying', 'paused', 'loading', 'skipped', 'not_ended', 'no_peer', 'key_expired', 'state_expired',
    'lingering', 'will_go', 'queue_paused', 'cancelled', 'undoing', 'retries_step', 'waits_for_route'],
  good: ['active', 'leader', 'open', 'consumed', 'resumed', 'redriven', 'ready', 'finished', 'done'],
  info: ['locked', 'limited', 'standby', 'queued', 'in_line', 'waits_for_peer', 'owes_answer', 'key_set', 'waiting',
    'running', 'waits_for_step'],
};
export const tone = (state) => Object.keys(tones).find((each) => tones[each].includes(state)) ?? 'calm';
export const badge = (state, text = words(state)) => h(`span.badge.${tone(state)}`, text);

export const heading = (trail, title, ...beside) => h('div.heading', { 'data-key': 'heading' },
  h('div',
    trail.length > 0 && h('nav.trail', { 'aria-label': 'Breadcrumb' }, trail.map((step) => h('span', step))),
    h('h1', title)),
  h('div.row', beside));

// A card's title may be a list: its text, and then what stands beside that.
export function card(titled, ...body) {
  const [title, ...beside] = [titled].flat();
  return h('section.card', { 'data-key': title },
    h('div.title', h('h2', { tabindex: -1 }, title), h('div.row', beside)), body);
}

export const empty = (...text) => h('p.empty', text);
export const notice = (kind, ...text) => h(`p.notice.${kind}`, { role: kind === 'bad' && 'alert' }, text);
export const figure = (n = 0, kind = 'some') => h(n ? `span.${kind}` : 'span.muted', count(n));

export const tiles = (...all) => h('div.tiles', all.map(([label, value, kind]) =>
  h('div.tile', h('span.muted', label), h('strong', { class: value ? kind : undefined }, count(value)))));

// droppedService stands in for the pages of a service of which only dead letters are left.
export const droppedService = (service) => [
  heading([link('groups', {}, 'Groups')], name(service)),
  notice('warn', 'The catalog has no such service. ', link('dead', { service }, 'See its dead letters')),
];

// shareNotice tells that a page has only a part of a service, or none of it.
export function shareNotice({ brokers = [] }, own) {
  const others = brokers.filter((broker) => broker !== own);
  if (!others.length) return undefined;
  return notice('info', others.length === brokers.length ? `It lives on ${others.join(', ')}, whose console shows it.`
    : `It is spread over ${brokers.join(', ')}. This is the share of ${own}.`);
}

export const details = (pairs) => h('dl', Object.entries(pairs).filter(([, value]) => value)
  .map(([label, value]) => [h('dt', label), h('dd', value)]));

const columnKinds = { '#': 'number', '+': 'wide', _: 'end' };

// Columns are { Title: cell of a row }. A title that starts with # heads numbers, with + long text, and with _
// buttons.
export function table(rows, keyOf, columns, none) {
  if (!rows.length) return empty(none);
  const all = Object.entries(columns).map(([title, cell]) =>
    ({ title: title.replace(/^[#+_]/, ''), cell, kind: columnKinds[title[0]] }));
  const head = ({ title, kind }) =>
    h('th', { scope: 'col', class: kind }, kind === 'end' ? h('span.aloud', title) : title);
  const cells = (row) => all.map(({ title, cell, kind }) => h('td', { class: kind, 'data-label': title }, [cell(row)]));
  return h('div.scroll', h('table', h('thead', h('tr', all.map(head))),
    h('tbody', rows.map((row) => h('tr', { 'data-key': keyOf(row) }, cells(row))))));
}

// rest says how much of a list its page leaves out.
export function rest({ more = 0, at_least: atLeast, total }) {
  if (!atLeast) return more > 0 && `${count(more)} more`;
  if (total) return `${count(total)} in all`;
  return more > 0 ? `At least ${count(more)} more` : 'There may be more';
}

export const footer = (text, ...links) => h('div.footer', h('span.muted', text), links);

export function pager(list, ...links) {
  const { after } = route().params;
  if (!list.next && !after) return undefined;
  const { next, onward = 'Next page', home = 'First page', remark = rest(list) } = list;
  return h('nav.footer.pager', { 'aria-label': 'Pages' }, h('span.muted', remark),
    after && h('a.button', { href: here({}) }, home),
    next && h('a.button', { href: here({ after: next }), rel: 'next' }, onward), links);
}

// olderPager is for history, whose entries cannot be counted without reading them all.
export const olderPager = ({ older }) =>
  pager({ next: older, onward: 'Older', remark: older && `More from position ${older} back` });

// filters is a form whose fields are parameters of the URL. Each is a label, or a label and its choices.
export function filters(fields) {
  const { view, params } = route();
  const apply = (form) => {
    const given = Object.fromEntries(new FormData(form));
    go(here({ exact: given.reason === params.reason ? params.exact : undefined, ...given }));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    apply(event.target);
  };
  const field = ([parameter, described]) => {
    const [label, ...choices] = [described].flat();
    const own = { name: parameter, value: params[parameter] ?? '' };
    return h('label', { 'data-key': parameter }, label, choices.length
      ? h('select', { ...own, onchange: ({ target }) => apply(target.form) },
        h('option', { value: '' }, 'any'), choices.map((value) => h('option', { value }, value)))
      : h('input', { ...own, autocomplete: 'off', spellcheck: 'false' }));
  };
  const cleared = Object.fromEntries([...Object.keys(fields), 'exact'].map((parameter) => [parameter, undefined]));
  return h('form.filters', { onsubmit, role: 'search', 'data-key': `filters of ${view}` },
    Object.entries(fields).map(field), h('button', 'Filter'),
    Object.keys(fields).some((parameter) => params[parameter]) && h('a.clear', { href: here(cleared) }, 'Clear'));
}

// tabs choose a parameter's value among [value, label] pairs.
export const tabs = (parameter, chosen, choices) => h('nav.tabs', { 'aria-label': parameter, 'data-key': 'tabs' },
  choices.map(([value, label]) =>
    h('a', { href: here({ [parameter]: value }), 'aria-current': value === chosen && 'true' }, label)));
