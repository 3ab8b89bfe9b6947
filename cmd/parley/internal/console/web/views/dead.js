import { changeAllLetters, deleteLetter, mendLetter, redirect, redrive } from '../actions.js';
import { number } from '../api.js';
import { block } from '../content.js';
import { h } from '../dom.js';
import { bytes, instant, relative } from '../format.js';
import { name } from '../names.js';
import {
  badge, card, details, dialogLink, empty, filters, groupLink, heading, link, pager, positionLink, serviceLink, table,
} from '../parts.js';

export const deadFields = {
  service: 'Service',
  group: 'Group',
  type: 'Type',
  reason: 'Reason contains',
  cause: ['Cause', 'unread', 'undelivered', 'skipped', 'failed', 'dropped', 'rejected', 'invalid', 'missed'],
};

export async function dead({ ask, params: { service, group, type, reason, cause, after }, live, now }) {
  const filter = { service, group, type, reason, cause };
  const listed = await ask('dead', { ...filter, after });
  return [
    heading([], 'Dead letters'),
    filters(deadFields),
    card(['Accepted, and never consumed', live && listed.items.length > 0 && changeAllLetters(filter)],
      table(listed.items, (row) => row.id, {
        Letter: (row) => link('letter', { id: row.id }, row.type && [name(row.type), '\u00a0'], row.id),
        Service: (row) => serviceLink(row.service),
        Group: (row) => groupLink(row.service, row.group),
        Cause: (row) => badge(row.cause),
        '+Reason': (row) => row.reason,
        Died: (row) => relative(row.died_at, now),
        _Actions: (row) => live && [redrive(row), deleteLetter(row)],
      }, 'There is no dead letter here.'), pager(listed)),
  ];
}

// fate tells what became of one that is no longer there.
function fate(removal) {
  if (!removal) return empty('There is no such dead letter, and the history that is kept tells of none.');
  const [{ dialog }] = removal.facts;
  return details({
    Outcome: badge(removal.deleted ? 'deleted' : 'redriven'),
    How: removal.text,
    When: [instant(removal.time), ' · position ', positionLink(removal.position)],
    'Sent on': dialogLink(dialog),
    Before: positionLink(removal.position - 1, 'See the letter as it was'),
  });
}

export async function letter({ ask, params, live }) {
  const query = { id: number(params.id) };
  const found = await ask('letter', query);
  const top = (...actions) => heading([link('dead', {}, 'Dead letters')], `Dead letter ${params.id}`, actions);
  if (!found) return [top(), card('What became of it', fate(await ask('removal', query)))];
  const parts = [found.content, found.header_lines].filter(Boolean);
  return [
    top(live && [redrive(found), mendLetter(found), redirect(found), deleteLetter(found)]),
    h('div.pair',
      card('What happened', details({
        Cause: badge(found.cause),
        Reason: found.reason && h(found.reason.includes('\n') ? 'pre' : 'p', found.reason),
        Service: serviceLink(found.service),
        Group: groupLink(found.service, found.group),
        Dialog: dialogLink(found.dialog),
        From: name(found.from),
        Type: found.type && name(found.type),
        Subject: name(found.subject),
        Attempts: found.attempts,
        Sent: instant(found.sent_at),
        Died: instant(found.died_at),
        Size: bytes(found.size),
      })),
      card('Message', parts.length ? h('div.padded', parts.map(block)) : empty('It has no body.'))),
  ];
}
