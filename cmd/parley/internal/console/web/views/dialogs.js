import { h } from '../dom.js';
import { relative } from '../format.js';
import { name } from '../names.js';
import { badge, card, dialogLink, figure, filters, groupLink, heading, pager, serviceLink, table } from '../parts.js';
import { go, href } from '../route.js';

export const dialogFields = { service: 'Service', group: 'Group', peer: 'Peer' };

export const endpointTable = (endpoints, now) => table(endpoints, (endpoint) => endpoint.dialog + endpoint.role, {
  Dialog: (endpoint) => dialogLink(endpoint.dialog),
  Service: (endpoint) => serviceLink(endpoint.service),
  Group: (endpoint) => groupLink(endpoint.service, endpoint.group),
  Peer: (endpoint) => [h('span.muted', endpoint.role === 'initiator' ? 'to ' : 'from '), name(endpoint.peer),
    endpoint.peer_broker && h('span.muted', ` on ${endpoint.peer_broker}`)],
  Status: (endpoint) => badge(endpoint.status),
  Since: (endpoint) => relative(endpoint.since, now),
  Expires: (endpoint) => relative(endpoint.expires_at, now),
  '#Waiting': (endpoint) => figure(endpoint.waiting),
}, 'No dialog is open.');

function trace(event) {
  event.preventDefault();
  go(href('dialog', { dialog: event.target.elements.dialog.value.trim() }));
}

export async function dialogs({ ask, params: { service, group, peer, after }, now }) {
  const listed = await ask('dialogs', { service, group, peer, after });
  return [
    heading([], 'Dialogs', h('form.row.tight', { onsubmit: trace },
      h('input',
        { name: 'dialog', required: true, placeholder: 'Any dialog: ~d12', 'aria-label': 'Dialog id, open or ended' }),
      h('button.primary', 'Trace'))),
    filters(dialogFields),
    card('Endpoints that have not ended', endpointTable(listed.items, now), pager(listed)),
  ];
}
