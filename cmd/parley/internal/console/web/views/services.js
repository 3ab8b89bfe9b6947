import { resumeQueue } from '../actions.js';
import { flowCharts, spark } from '../charts.js';
import { h } from '../dom.js';
import { bytes, count, headline, wait } from '../format.js';
import { badge, card, details, figure, heading, link, notice, pager, statusLink, table, tiles } from '../parts.js';
import { groupTable, stuckGroups } from './groups.js';

function state(service, live) {
  if (service.dropped) return badge('undeclared');
  if (service.paused) return badge('paused');
  if (service.depth >= service.max_depth) return badge('full', `full at ${count(service.max_depth)}`);
  if (service.parked) return badge('parked', `${count(service.parked)} parked`);
  if (service.retrying) return badge('retrying', `${count(service.retrying)} retrying`);
  if (service.limited) return badge('limited', `${count(service.limited)} limited`);
  if (service.readers + service.locked) return badge('active');
  return badge(!service.ready ? 'idle' : live ? 'no_reader' : 'ready');
}

const problem = (relay) => (relay.problem ? [badge('stuck'), ' ', relay.problem] : badge('active'));
const byName = (row) => row.name;

function describeCache({ memory, cache }) {
  const held = `Cache ${bytes(memory)} of ${bytes(cache.limit)}`;
  if (!cache.misses) return held;
  return `${held}, ${Math.floor((1000 * cache.hits) / (cache.hits + cache.misses)) / 10}% hits`;
}

const sum = (sizes) => Object.values(sizes).reduce((total, each) => total + each, 0);

// stateTable has the whole state, and then the services that hold most of it.
function stateTable(whole, all) {
  const mostRows = 10;
  const largest = all.filter((each) => each.state).sort((a, b) => sum(b.state) - sum(a.state)).slice(0, mostRows);
  const size = (kind) => (row) => bytes(row.state[kind]);
  return table([{ name: '', state: whole }, ...largest], byName, {
    'State of': (row) => (row.name ? statusLink(row) : 'The whole broker'),
    '#Total': (row) => bytes(sum(row.state)),
    '#Messages': size('messages'),
    '#Group state': size('group_state'),
    '#Keys': size('keys'),
    '#Ids': size('ids'),
    '#Dead letters': size('dead_letters'),
  });
}

export async function services(page) {
  const { ask, params, live, readOnly, until } = page;
  const status = await ask('status', { resources: live, after: params.after });
  const all = status.services;
  const [charts, stuck] = await Promise.all([
    ask('charts', { until, sparks: { first: all[0]?.name, last: all.at(-1)?.name } }), stuckGroups(ask, all, 3)]);
  const samples = (service) => (Object.hasOwn(charts.sparks, service.name) ? charts.sparks[service.name] : []);
  const { resources } = status;
  // The broker's totals have no count of parked groups.
  const parkedLabel = status.next || params.after ? 'Parked on this page' : 'Parked groups';
  return [
    heading([], 'Services', resources && h('span.muted',
      `${describeCache(resources)} · ${bytes(resources.stored + resources.state_store)} stored`,
      resources.free_disk !== undefined && ` · ${bytes(resources.free_disk)} of disk free`)),
    status.full && notice('bad', `New work is refused: ${status.full}`),
    resources?.problem && notice('warn', resources.problem),
    tiles(['Messages waiting', status.messages], ['Groups', status.groups], [parkedLabel, all.reduce((sum, each) => sum + each.parked, 0), 'bad'],
      ['Dead letters', status.dead_letters, 'warn'], ['Keys', status.keys]),
    flowCharts(charts, page),
    stuck.length > 0 && card('Needs attention', groupTable(stuck, status.time, live)),
    card('Queues', table(all, byName, {
      Service: (each) => statusLink(each),
      State: (each) => [state(each, live), ' ', headline(each.pause_reason), ' ', live && each.paused && resumeQueue(each.name)],
      '#Depth': (each) => [!readOnly && spark(samples(each), 'depth'), h('span.after-spark', figure(each.depth))],
      ...!readOnly && { '#Consumed a second': (each) => [spark(samples(each), 'consumed'), h('span.after-spark', figure(samples(each).at(-1)?.consumed ?? 0))] },
      '#Oldest': (each) => wait(each.oldest_wait),
      '#Groups': (each) => figure(each.groups),
      ...live && { '#Locked': (each) => figure(each.locked), '#Readers': (each) => figure(each.readers) },
      '#Dead letters': (each) => (each.dead_letters ? link('dead', { service: each.name }, count(each.dead_letters)) : figure(0)),
    }, 'No service has been declared. Declare some with parley apply.'), pager(status.next)),
    resources && card('What takes the disk', details({
      History: bytes(resources.history),
      'Latest snapshots': bytes(resources.latest_snapshots),
      'Store of the state': bytes(resources.state_store),
      'Kept free': bytes(resources.min_free_disk + resources.reserved_disk),
    }), stateTable(resources.state, all)),
    status.nodes && card('Nodes', table(status.nodes, byName, {
      Node: byName, Role: (node) => [badge(node.role), ' ', wait(node.silent_for)], '#Lag': (node) => figure(node.lag),
      Replica: (node) => (node.problem ? `${node.replica}: ${node.problem}` : node.replica),
      '#Free disk': (node) => (node.free_disk === undefined ? '' : bytes(node.free_disk)),
    })),
    status.sources && card('Sources', table(status.sources, byName, {
      Source: byName, Stream: (source) => source.stream, ...live && { State: problem },
      '#Sequence': (source) => JSON.stringify(source.sequence), '#Behind': (source) => figure(source.behind),
    })),
    status.sinks && card('Sinks', table(status.sinks, (sink) => sink.subject, {
      Subject: (sink) => sink.subject, ...live && { State: problem }, '#Depth': (sink) => figure(sink.depth), '#Oldest': (sink) => wait(sink.oldest_wait),
    })),
  ];
}
