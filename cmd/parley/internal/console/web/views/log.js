import { number } from '../api.js';
import { block, folded, withheld } from '../content.js';
import { h } from '../dom.js';
import { counted, instant } from '../format.js';
import { name } from '../names.js';
import {
  card, dialogLink, empty, filters, groupLink, heading, link, olderPager, pager, positionLink, serviceLink, tone, when,
} from '../parts.js';

export const logFields = {
  service: 'Service', group: 'Group', dialog: 'Dialog', key: 'Key', client: 'Client', header: 'Header: value',
};
const pageEntries = 50;

// factDetails has what a fact's words cut short, and links to all that it names.
export const factDetails = (fact) => [
  h('div.row', fact.group && [serviceLink(fact.service), groupLink(fact.service, fact.group)], dialogLink(fact.dialog),
    fact.key && link('key', { scope: fact.service, key: fact.key }, name(fact.key)),
    fact.kind === 'dead_lettered' && (fact.message ? link('letter', { id: fact.message }, 'The dead letter')
      : link('dead', { service: fact.service, group: fact.group }, 'The dead letters'))),
  fact.parts.map(block), withheld(fact),
];

const place = (fact) => (fact.global ? 'global' : [name(fact.service) ?? 'broker', ' ', name(fact.group)]);

const drawFact = (fact) => folded('fact',
  [h(`i.${tone(fact.kind)}`), h('span.place', place(fact)), h('span', fact.text)], factDetails(fact));

const drawEntry = (told) => h('li', { 'data-key': told.position }, when(told),
  h('div', h('p.cause', told.text), told.facts.map(drawFact),
    told.left_out && h('p', link('entry', { position: told.position }, `and ${counted(told.left_out, 'more fact')}`))));

export const entries = (items) => (items.length ? h('ol.entries', items.map(drawEntry)) : empty('No entry matches.'));

// kept is the page of the log that was last shown, so that a refresh asks only for what is new.
let kept;

export async function readLog({ ask, live, era }, query, after) {
  const key = JSON.stringify([query, after, era]);
  const known = live && kept?.key === key ? kept : undefined;
  const fresh = await ask('log', { ...query, known: known?.through }, after);
  const all = known && !fresh.older ? { ...known, items: [...fresh.items, ...known.items] } : fresh;
  const limit = query.limit ?? pageEntries;
  const found = { items: all.items.slice(0, limit), older: all.items[limit]?.position ?? all.older };
  // A key that has become secret hides its earlier values too.
  const hides = known && fresh.items.some((told) => told.facts.some((fact) => fact.secret));
  kept = live && !hides ? { ...found, key, through: Math.max(fresh.through ?? 0, known?.through ?? 0) } : undefined;
  return found;
}

// A header is given as the console prints it, or as parley log takes it.
function parseHeader(text) {
  const [, own, value] = text.match(/^(.+?)(?:=|: )(.*)$/s) ?? text.match(/^(.+?):(.*)$/s) ?? [];
  if (!own) throw new Error('Give the header as name: value, or as name=value.');
  return { [own]: value };
}

export async function log(page) {
  const { service, group, dialog, key, client, header, after } = page.params;
  const query = { service, group, dialog: dialog?.trim(), key, client, headers: header && parseHeader(header) };
  const found = await readLog(page, query, after);
  return [heading([], 'Log'), filters(logFields), card('Newest first', entries(found.items), olderPager(found))];
}

export async function entry({ ask, params: { position, after } }) {
  const told = await ask('entry', { position: number(position), skip: number(after) });
  return [
    heading([link('log', {}, 'Log')], `Entry ${told.position}`,
      h('span.muted', instant(told.time), ' · position ', positionLink(told.position))),
    card(told.text, h('div.padded.facts', { 'data-key': `after ${after}` }, told.facts.items.map(drawFact)),
      pager(told.facts)),
  ];
}
