import { h } from '../dom.js';
import { relative } from '../format.js';
import { badge, card, dialogLink, figure, filters, groupLink, heading, pager, serviceLink, table } from '../parts.js';
import { go, href } from '../route.js';

export const endpointTable = (endpoints, now) => table(endpoints, (endpoint) => endpoint.dialog + endpoint.role, {
  Dialog: (endpoint) => dialogLink(endpoint.dialog),
  Service: (endpoint) => serviceLink(endpoint.service),
  Group: (endpoint) => groupLink(endpoint.service, endpoint.group),
  Peer: (endpoint) => [h('span.muted', endpoint.role === 'initiator' ? 'to ' : 'from '), endpoint.peer],
  Status: (endpoint) => badge(endpoint.status),
  Since: (endpoint) => relative(endpoint.since, now),
  Expires: (endpoint) => relative(endpoint.expires_at, now),
  '#Waiting': (endpoint) => figure(endpoint.waiting ?? 0),
}, 'No dialog is open.');

function trace(event) {
  event.preventDefault();
  go(href('dialog', { dialog: event.target.elements.dialog.value.trim() }));
}

export async function dialogs({ ask, params: { service, group, peer, after } }) {
  const [status, listed] = await Promise.all([ask('outline', { limit: 1 }), ask.list('dialogs', 'endpoints', { service, group, peer, after })]);
  return [
    heading([], 'Dialogs', h('form.filters', { onsubmit: trace },
      h('input', { name: 'dialog', required: true, placeholder: 'Any dialog: ~d12', 'aria-label': 'Dialog id, open or ended' }), h('button.primary', 'Trace'))),
    filters({ service: 'Service', group: 'Group', peer: 'Peer' }),
    card('Endpoints that have not ended', endpointTable(listed.items, status.time), pager(listed.next)),
  ];
}
