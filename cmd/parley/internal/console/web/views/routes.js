import { giveUpRoute } from '../actions.js';
import { h } from '../dom.js';
import { count, wait } from '../format.js';
import { name } from '../names.js';
import { badge, card, figure, footer, heading, table } from '../parts.js';

const keyOf = (route) => `${route.broker} ${route.service}`;

export const routeTable = ({ status, conditions }, routes, live) => table(routes, keyOf, {
  Broker: (row) => name(row.broker),
  Service: (row) => name(row.service),
  ...live && {
    '+State': ({ problem = '' }) => [h(`span.badge.${problem ? 'warn' : 'good'}`, conditions[problem]), ' ', problem],
  },
  '#Waiting': (row) => figure(row.depth),
  '#Oldest': (row) => wait(row.oldest_wait),
  '#Sent': (row) => figure(row.sent),
  '#Received': (row) => figure(row.received),
  _Actions: (row) => live && row.problem && giveUpRoute(row.broker),
}, `Nothing has passed between ${status.broker} and another broker.`);

export async function routes({ ask, live }) {
  const overview = await ask('services');
  const { routes: all = [], more_routes: more } = overview.status;
  return [
    heading([], 'Routes'),
    card('To and from other brokers', routeTable(overview, all, live), more > 0 && footer(`${count(more)} more`)),
    all.some((row) => row.problem) && h('p.muted', 'What waits is on disk, and is sent again by itself.'),
  ];
}
