import { h } from '../dom.js';
import { relative } from '../format.js';
import { badge, card, dialogLink, figure, filters, groupLink, heading, pager, serviceLink, table } from '../parts.js';
import { go, href } from '../route.js';

export const endpointTable = (endpoints, now) => table(endpoints, (side) => side.dialog + side.role, {
  Dialog: (side) => dialogLink(side.dialog),
  Service: (side) => serviceLink(side.service),
  Group: (side) => groupLink(side.service, side.group),
  Peer: (side) => [h('span.muted', side.role === 'initiator' ? 'to ' : 'from '), side.peer],
  Status: (side) => badge(side.status),
  Since: (side) => relative(side.since, now),
  Expires: (side) => relative(side.expires_at, now),
  '#Waiting': (side) => figure(side.waiting ?? 0),
}, 'No dialog is open.');

function trace(event) {
  event.preventDefault();
  go(href('dialog', { dialog: event.target.elements.dialog.value.trim() }));
}

export async function dialogs({ ask, params: { service, group, peer, after } }) {
  const [status, listed] = await Promise.all([ask('status', { limit: 1 }), ask.list('dialogs', 'endpoints', { service, group, peer, after })]);
  return [
    heading([], 'Dialogs', h('form.filters', { onsubmit: trace },
      h('input', { name: 'dialog', required: true, placeholder: 'Any dialog: ~d12', 'aria-label': 'Dialog id, open or ended' }), h('button.primary', 'Trace'))),
    filters({ service: 'Service', group: 'Group', peer: 'Peer' }),
    card('Sides that have not ended', endpointTable(listed.items, status.time), pager(listed.next)),
  ];
}
