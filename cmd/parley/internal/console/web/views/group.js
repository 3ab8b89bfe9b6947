import { resume, resumeQueue, skip, unlock } from '../actions.js';
import { h } from '../dom.js';
import { content, counted, json, relative } from '../format.js';
import { badge, card, dialogLink, droppedService, empty, groupLink, heading, link, notice, serviceLink } from '../parts.js';
import { endpointTable } from './dialogs.js';
import { entries } from './log.js';

const shownEntries = 10;
const remedies = {
  resume_group: resume, skip, unlock, resume_queue: resumeQueue,
  redrive: (service, group) => link('dead', { service, group }, 'See dead letters'),
};

const finding = (found, live) => h('li', { 'data-depth': Math.min(found.depth, 4) },
  badge(found.obstacle), h('div.grow', found.text, found.detail && h('pre', found.detail)),
  h('span.row', found.depth > 0 && groupLink(found.service, found.group), dialogLink(found.dialog),
    live && found.remedies?.map((remedy) => remedies[remedy]?.(found.service, found.group, found.message))));

const waiting = (message, now) => h('li',
  h('div.row', h('strong', message.type), dialogLink(message.dialog),
    h('span.muted', message.from && `from ${message.from}, `, relative(message.sent_at, now), ` · attempt ${message.attempt}`)),
  content(message));

export async function group({ ask, params: { service, group: name }, live }) {
  const place = { service, group: name };
  const status = await ask('outline', { service });
  if (status.services[0].dropped) return droppedService(service);
  const [why, peeked, endpoints, log] = await Promise.all([
    ask('why', place), ask('peek', { ...place, limit: 20 }), ask.list('dialogs', 'endpoints', place),
    ask('log', place).catch((error) => ({ error }))]);
  const [held] = peeked.groups;
  const messages = held?.messages ?? [];
  const leftOut = held?.too_large && empty("Its state and next message do not fit in the NATS server's max_payload.");
  return [
    heading([link('groups', {}, 'Groups'), serviceLink(service)], name, link('log', place, 'Whole log')),
    card('Why', h('ul.findings', why.findings.map((found) => finding(found, live))), why.cut && empty('There is more than can be followed here.')),
    h('div.pair',
      card('Waiting messages', messages.length ? h('ul.messages', messages.map((message) => waiting(message, status.time))) : leftOut || empty('None is waiting.'),
        peeked.next && empty(`More wait behind these ${counted(messages.length, 'message')}.`)),
      card('State', (held?.state ?? null) === null ? leftOut || empty('It has no state.') : h('div.padded', json(held.state)))),
    card('Dialogs', endpointTable(endpoints.items, status.time), endpoints.next && h('p.empty', link('dialogs', place, 'All its dialogs'))),
    card('Lately', log.error ? notice('warn', log.error.message) : entries(log.items.slice(0, shownEntries))),
  ];
}
