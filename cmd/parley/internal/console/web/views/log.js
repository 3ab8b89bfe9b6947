import { h } from '../dom.js';
import { clock, content, fullReason, fullValue, instant } from '../format.js';
import { card, dialogLink, empty, filters, groupLink, heading, link, pager, positionLink, serviceLink, tone } from '../parts.js';

// factDetails has what a fact's words cut short, and links to all that it names.
export const factDetails = (fact) => [
  h('div.row', fact.group && [serviceLink(fact.service), groupLink(fact.service, fact.group)], dialogLink(fact.dialog),
    fact.key && link('key', { scope: fact.service, key: fact.key }, fact.key), fact.kind === 'dead_lettered' && link('letter', { id: fact.message }, 'The dead letter')),
  fullReason(fact.reason), content(fact), (fact.secret || 'value' in fact) && fullValue(fact),
];

const place = (fact) => (fact.global ? 'global' : [fact.service ?? 'broker', fact.group].filter(Boolean).join(' '));

const drawFact = (fact) => h('details.fact',
  h('summary', h(`i.${tone(fact.kind)}`), h('span.place', place(fact)), h('span', fact.text)), h('div.unfolded', factDetails(fact)));

export const entries = (items) => (items.length ? h('ol.entries', items.map((entry) => h('li', { 'data-key': entry.position },
  h('span.when', h('time', { title: instant(entry.time) }, clock(entry.time)), ' ', positionLink(entry.position)),
  h('div', h('p.cause', entry.text), entry.facts.map(drawFact),
    entry.more_facts && h('p.muted', 'and more, which parley log prints'))))) : empty('No entry matches.'));

export async function log({ ask, params: { service, group, dialog, key, client, header, after } }) {
  const [, name, value] = header?.match(/^([^=]+)=(.*)$/s) ?? [];
  const form = filters({ service: 'Service', group: 'Group', dialog: 'Dialog', key: 'Key', client: 'Client', header: 'Header=value' });
  // A bad filter must leave the form, in which it is mended.
  const found = header && !name ? { error: new Error('Give the header as name=value.') }
    : await ask('log', { service, group, dialog, key, client, headers: name && { [name]: value } }, after).catch((error) => ({ error }));
  return [heading([], 'Log'), form,
    card('Newest first', found.error ? h('p.empty.bad', { role: 'alert' }, found.error.message) : entries(found.items), pager(found.older, 'Older'))];
}
