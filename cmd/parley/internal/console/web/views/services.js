import { resumeQueue, skipPublish } from '../actions.js';
import { flowCharts, spark } from '../charts.js';
import { h } from '../dom.js';
import { bytes, count, wait } from '../format.js';
import { name } from '../names.js';
import {
  badge, card, details, figure, filters, footer, heading, link, notice, pager, rest, statusLink, table, tiles,
} from '../parts.js';
import { groupTable } from './groups.js';
import { routeTable } from './routes.js';

const stuckShown = 5;
const byName = (row) => row.name;

// condition has the broker's word for a service, and then what in it waits for something.
export const condition = (service, live) => h('span.row.tight', !service.elsewhere && badge(service.condition),
  service.whereabouts && h('span.muted', service.whereabouts),
  ['parked', 'retrying', 'limited'].map((status) =>
    service[status] > 0 && badge(status, `${count(service[status])} ${status}`)),
  live && service.ready > 0 && !service.paused && service.readers + service.locked === 0 && badge('no_reader'));

function describeCache({ memory, cache }) {
  const held = `Cache ${bytes(memory)} of ${bytes(cache.limit)}`;
  if (!cache.misses) return held;
  return `${held}, ${Math.floor((1000 * cache.hits) / (cache.hits + cache.misses)) / 10}% hits`;
}

function stateTable(whole, largest) {
  const size = (kind) => (row) => bytes(row.state[kind]);
  return table([{ name: '', state: whole }, ...largest], byName, {
    'State of': (row) => (row.name ? statusLink(row) : 'The whole broker'),
    '#Total': (row) => bytes(Object.values(row.state).reduce((total, each) => total + each, 0)),
    '#Messages': size('messages'),
    '#Group state': size('group_state'),
    '#Keys': size('keys'),
    '#Ids': size('ids'),
    '#Dead letters': size('dead_letters'),
  });
}

function queueTable(all, charts, { live, readOnly, params }) {
  const samples = (service) => (Object.hasOwn(charts.sparks, service.name) ? charts.sparks[service.name] : []);
  const trend = (service, field, now) =>
    [!readOnly && spark(samples(service), field), h('span.after-spark', figure(now))];
  return table(all, byName, {
    Service: statusLink,
    '+State': (each) => [condition(each, live),
      each.paused && h('div.row.tight.below', each.pause_reason, live && resumeQueue(each.name))],
    '#Depth': (each) => trend(each, 'depth', each.depth),
    ...!readOnly && { '#Consumed a second': (each) => trend(each, 'consumed', samples(each).at(-1)?.consumed) },
    '#Oldest': (each) => wait(each.oldest_wait),
    '#Groups': (each) => figure(each.groups),
    ...live && { '#Locked': (each) => figure(each.locked), '#Readers': (each) => figure(each.readers) },
    '#Dead': (each) => (each.dead_letters ? link('dead', { service: each.name }, count(each.dead_letters)) : figure()),
  }, params.prefix ? 'No service matches.' : 'No service has been declared. Declare some with parley apply.');
}

function relayCards({ status, conditions }, live) {
  const state = live && { '+State': ({ problem = '' }) => [badge(conditions[problem]), ' ', problem] };
  return [
    status.sources && card('Sources', table(status.sources, byName, {
      Source: (source) => name(source.name),
      Stream: (source) => name(source.stream),
      ...state,
      '#Sequence': (source) => JSON.stringify(source.sequence),
      '#Behind': (source) => figure(source.behind),
    })),
    status.sinks && card('Sinks', table(status.sinks, (sink) => sink.subject, {
      Subject: (sink) => name(sink.subject),
      ...state,
      '#Depth': (sink) => figure(sink.depth),
      '#Oldest': (sink) => wait(sink.oldest_wait),
      _Actions: (sink) => live && sink.problem && skipPublish(sink),
    })),
  ];
}

const nodesCard = (nodes) => card('Nodes', table(nodes, byName, {
  Node: (node) => name(node.name),
  Role: (node) => [badge(node.role), ' ', wait(node.silent_for)],
  '+Replica': (node) => (node.problem ? `${node.replica}: ${node.problem}` : node.replica),
  '#Lag': (node) => figure(node.lag),
  '#Free disk': (node) => (node.free_disk === undefined ? '' : bytes(node.free_disk)),
}));

export async function services(page) {
  const { ask, params: { prefix, after }, live, until, now } = page;
  const overview = await ask('services', { resources: live, prefix, after });
  const { status, services: listed } = overview;
  const { resources } = status;
  const stuckRoutes = (status.routes ?? []).filter((route) => route.problem);
  const [charts, stuck] = await Promise.all([
    ask('charts', { until, sparks: { first: listed.items[0]?.name, last: listed.items.at(-1)?.name } }),
    ask('groups', { status: 'stuck', limit: stuckShown })]);
  return [
    heading([], 'Services', resources && h('span.muted',
      `${describeCache(resources)} · ${bytes(resources.stored + resources.state_store)} stored`,
      resources.free_disk !== undefined && ` · ${bytes(resources.free_disk)} of disk free`)),
    status.full && notice('bad', `New work is refused: ${status.full}`),
    resources?.problem && notice('warn', resources.problem),
    tiles(['Messages waiting', status.messages], ['Groups', status.groups], ['Parked groups', overview.parked, 'bad'],
      ['Dead letters', status.dead_letters, 'warn'], ['Keys', status.keys]),
    stuck.items.length > 0 && card('Needs attention', groupTable(stuck.items, now, live),
      stuck.next && footer(rest(stuck), link('groups', {}, 'See them by reason'))),
    stuckRoutes.length > 0 && card(['Routes that are held up', link('routes', {}, 'All routes')],
      routeTable(overview, stuckRoutes.slice(0, stuckShown), live),
      stuckRoutes.length > stuckShown && footer(`${count(stuckRoutes.length - stuckShown)} more`)),
    flowCharts(charts, page),
    (listed.next || after || prefix) && filters({ prefix: 'Name starts with' }),
    card('Queues', queueTable(listed.items, charts, page), pager(listed)),
    resources && card('What takes the disk', details({
      History: bytes(resources.history),
      'Latest snapshots': bytes(resources.latest_snapshots),
      'Store of the state': bytes(resources.state_store),
      'Kept free': bytes(resources.min_free_disk + resources.reserved_disk),
    }), stateTable(resources.state, overview.largest),
    overview.smaller > 0 && footer(`${count(overview.smaller)} more, which hold less`)),
    status.nodes && nodesCard(status.nodes),
    relayCards(overview, live),
  ];
}
