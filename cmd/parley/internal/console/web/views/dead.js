import { canRedrive, redrive, redriveAll } from '../actions.js';
import { h } from '../dom.js';
import { bytes, content, fullReason, headline, instant, relative } from '../format.js';
import { badge, card, details, dialogLink, empty, filters, groupLink, heading, link, pager, serviceLink, table } from '../parts.js';

export async function dead({ ask, params: { service, group, type, reason, after }, live }) {
  const filter = { service, group, type, reason };
  const [status, listed] = await Promise.all([ask('outline', { limit: 1 }), ask.list('dead', 'dead_letters', { ...filter, after })]);
  return [
    heading([], 'Dead letters', live && listed.items.length > 1 && listed.items.some(canRedrive) && redriveAll(filter)),
    filters({ service: 'Service', group: 'Group', type: 'Type', reason: 'Reason contains' }),
    card('Accepted, and never consumed', table(listed.items, (row) => row.id, {
      Letter: (row) => link('letter', { id: row.id }, `${row.type} ${row.id}`),
      Service: (row) => serviceLink(row.service),
      Group: (row) => groupLink(row.service, row.group),
      Cause: (row) => badge(row.cause),
      Reason: (row) => headline(row.reason),
      Died: (row) => relative(row.died_at, status.time),
      _Actions: (row) => live && redrive(row),
    }, 'There is no dead letter here.'), pager(listed.next)),
  ];
}

export async function letter({ ask, params, live }) {
  const found = await ask('letter', { id: Number(params.id) });
  const body = content(found);
  return [
    heading([link('dead', {}, 'Dead letters')], `Dead letter ${found.id}`, live && redrive(found)),
    h('div.pair',
      card('What happened', details({
        Cause: badge(found.cause), Reason: fullReason(found.reason), Service: serviceLink(found.service), Group: groupLink(found.service, found.group),
        Dialog: dialogLink(found.dialog), From: found.from, Type: found.type, Subject: found.subject, Attempts: found.attempts,
        Sent: instant(found.sent_at), Died: instant(found.died_at), Size: bytes(found.size),
      })),
      card('Message', body.length ? h('div.padded', body) : empty('It has no body.'))),
  ];
}
