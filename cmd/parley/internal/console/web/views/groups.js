import { resume, resumeAll, resumeQueue, skip } from '../actions.js';
import { flowCharts } from '../charts.js';
import { h } from '../dom.js';
import { counted, headline, relative, wait } from '../format.js';
import { badge, card, droppedService, figure, filters, groupLink, heading, link, notice, pager, serviceLink, statusLink, table, tabs } from '../parts.js';

const stuckStates = ['parked', 'retrying'];
const statuses = [...stuckStates, 'locked', 'limited', 'ready', 'idle'];
const maxStuckServices = 20;

async function list(ask, query) {
  const { items, next } = await ask.list('groups', 'groups', query);
  return { items: items.map((group) => ({ ...group, service: query.service })), next };
}

export async function stuckGroups(ask, services, limit, prefix) {
  const pages = await Promise.all(stuckStates.flatMap((status) => services.filter((service) => service[status]).slice(0, maxStuckServices)
    .map((service) => list(ask, { service: service.name, status, limit, prefix }))));
  return pages.flatMap((page) => page.items);
}

function why(group, now) {
  if (group.status === 'locked') return h('span.muted', `Held by ${group.locked_by ?? 'a client'}`);
  if (group.status === 'limited') return h('span.muted', `Limited to ${group.limit}`, group.retry_at && [', next ', relative(group.retry_at, now)]);
  if (group.attempts) return [headline(group.reason), h('span.muted', ` · ${counted(group.attempts, 'attempt')}`, group.retry_at && [', next ', relative(group.retry_at, now)])];
  if (group.status === 'parked') return headline(group.reason);
  if (group.releases) return [headline(group.release_reason), h('span.muted', ` · let go ${counted(group.releases, 'time')}`)];
  return group.deadline && h('span.muted', 'Next deadline ', relative(group.deadline, now));
}

export const groupTable = (rows, now, live, none) => table(rows, (row) => JSON.stringify([row.service, row.name]), {
  Group: (row) => groupLink(row.service, row.name),
  Service: (row) => serviceLink(row.service),
  Status: (row) => badge(row.status),
  Why: (row) => why(row, now),
  '#Depth': (row) => figure(row.depth),
  '#Oldest': (row) => wait(row.oldest_wait),
  _Actions: (row) => live && stuckStates.includes(row.status) && [resume(row.service, row.name), skip(row.service, row.name, row.message)],
}, none);

async function everywhere({ ask, params, live }) {
  const status = await ask('status', { after: params.after });
  return [
    heading([], 'Groups'),
    card('Stuck', groupTable(await stuckGroups(ask, status.services, 20), status.time, live, 'No group is parked or retrying.')),
    card('By service', table(status.services, (service) => service.name, {
      Service: (service) => statusLink(service),
      '#Parked': (service) => figure(service.parked, 'bad'), '#Retrying': (service) => figure(service.retrying, 'warn'),
      '#Locked': (service) => figure(service.locked), '#Limited': (service) => figure(service.limited ?? 0),
      '#Ready': (service) => figure(service.ready), '#All': (service) => figure(service.groups),
    }, 'No service has been declared.'), pager(status.next)),
  ];
}

export async function groups(page) {
  const { ask, params: { service, status: chosen, prefix, after }, live, until } = page;
  if (!service) return everywhere(page);
  const status = await ask('status', { service });
  const [own] = status.services;
  if (own.dropped) return droppedService(service);
  const [charts, listed] = await Promise.all([ask('charts', { service, until }), list(ask, { service, status: chosen, prefix, after })]);
  const stuck = chosen || after ? [] : await stuckGroups(ask, [own], 100, prefix);
  const rest = listed.items.filter((group) => !stuck.some(({ name }) => name === group.name));
  return [
    heading([link('groups', {}, 'Groups')], service, link('dialogs', { service }, 'Dialogs'), link('keys', { scope: service }, 'Keys'),
      link('log', { service }, 'Log'), live && own.parked > 0 && resumeAll(service), live && own.paused && resumeQueue(service)),
    own.paused && notice('warn', 'The queue is paused. ', headline(own.pause_reason)),
    flowCharts(charts, page),
    h('div.toolbar', tabs('status', chosen, [[undefined, 'All'], ...statuses.map((each) => [each, each[0].toUpperCase() + each.slice(1)])]),
      filters({ prefix: 'Name starts with' })),
    card('Groups', groupTable([...stuck, ...rest], status.time, live, 'No group matches.'), pager(listed.next)),
  ];
}
