import { mendAll, resume, resumeQueue, skip } from '../actions.js';
import { flowCharts } from '../charts.js';
import { h } from '../dom.js';
import { capital, count, counted, relative, wait } from '../format.js';
import { wholeName } from '../names.js';
import {
  badge, card, droppedService, figure, filters, footer, groupLink, heading, link, notice, pager, serviceLink,
  shareNotice, table, tabs,
} from '../parts.js';
import { here } from '../route.js';

const failedStatuses = ['parked', 'retrying'];
const statuses = ['all', 'stuck', ...failedStatuses, 'locked', 'limited', 'ready', 'idle'];
export const groupFields = { service: 'Service', prefix: 'Name starts with', reason: 'Reason contains' };

function why(group, now) {
  const next = group.retry_at && [', next ', relative(group.retry_at, now)];
  if (group.status === 'locked') return h('span.muted', `Held by ${group.locked_by ?? 'a client'}`);
  if (group.status === 'limited') return h('span.muted', `Limited to ${group.limit}`, next);
  if (group.attempts) return [group.reason, h('span.muted', ` · ${counted(group.attempts, 'attempt')}`, next)];
  if (group.status === 'parked') return group.reason;
  if (group.releases) return [group.release_reason, h('span.muted', ` · let go ${counted(group.releases, 'time')}`)];
  return group.deadline && h('span.muted', 'Next deadline ', relative(group.deadline, now));
}

function remedies(group) {
  if (failedStatuses.includes(group.status)) return [resume(group), skip(group)];
  return group.pauses_queue && [resumeQueue(group.service), skip(group)];
}

export const groupTable = (rows, now, live, none) => table(rows, (row) => JSON.stringify([row.service, row.name]), {
  Group: (row) => groupLink(row.service, row.name),
  Service: (row) => serviceLink(row.service),
  Status: (row) => (row.pauses_queue ? badge('paused', 'paused its queue') : badge(row.status)),
  '+Why': (row) => why(row, now),
  '#Depth': (row) => figure(row.depth),
  '#Oldest': (row) => wait(row.oldest_wait),
  _Actions: (row) => live && remedies(row),
}, none);

function reasonsCard(tally, filter, live) {
  const remark = [
    tally.more && `${counted(tally.more, 'rarer reason')} more.`,
    tally.at_least && `Only the first ${count(tally.groups)} groups are counted.`,
  ].filter(Boolean).join(' ');
  const mend = (row) => {
    const status = failedStatuses.find((each) => row[each] > 0);
    // An empty reason would be no filter.
    return status && row.reason && mendAll({ ...filter, status, reason: row.reason, exact: true }, status);
  };
  return card('By reason', table(tally.items, (row) => `:${row.reason}`, {
    '+Reason': (row) =>
      (row.reason ? h('a', { href: here({ reason: row.reason, exact: 1 }) }, row.reason) : 'None given'),
    '#Groups': (row) => figure(row.groups),
    '#Parked': (row) => figure(row.parked, 'bad'),
    '#Retrying': (row) => figure(row.retrying, 'warn'),
    _Actions: (row) => live && mend(row),
  }), remark && footer(remark));
}

const pauseNotice = (own, live) => h('div.notice.warn.row',
  h('span.grow', own.paused_by ? ['Group ', groupLink(own.name, own.paused_by), ' has paused the queue: ']
    : 'The queue is paused: ', own.pause_reason),
  live && resumeQueue(own.name));

const serviceHeading = ({ name: service }) => heading([link('groups', {}, 'Groups')], wholeName(service),
  link('states', { service }, 'State'), link('dialogs', { service }, 'Dialogs'),
  link('keys', { scope: service }, 'Keys'), link('log', { service }, 'Log'));

export async function groups(page) {
  const { ask, params: { service, status, prefix, reason, exact, after }, live, until, now } = page;
  const own = service && (await ask('services', { service })).services.items[0];
  if (own?.dropped) return droppedService(service);
  const chosen = status ?? (service || prefix ? 'all' : 'stuck');
  const filter =
    { service, status: chosen === 'all' ? undefined : chosen, prefix, reason, exact: Boolean(exact && reason) };
  const hasReasons = ['all', 'stuck', ...failedStatuses].includes(chosen);
  const [listed, tally, charts] = await Promise.all([
    ask('groups', { ...filter, after }),
    hasReasons && ask('reasons', filter),
    own && ask('charts', { service, until }),
  ]);
  const mendable = failedStatuses.find((each) => listed.items.some((group) => group.status === each));
  const none = chosen === 'stuck' && !prefix && !reason ? 'No group is parked or retrying.' : 'No group matches.';
  return [
    own ? serviceHeading(own) : heading([], 'Groups'),
    own && shareNotice(own, page.broker),
    own?.paused && pauseNotice(own, live),
    own?.condition === 'full'
      && notice('bad', `It is at its max_depth of ${count(own.max_depth)}, so new work is refused.`),
    own && flowCharts(charts, page),
    tabs('status', chosen, statuses.map((each) => [each, capital(each)])),
    filters({ ...groupFields, ...filter.exact && { reason: 'Reason is' } }),
    tally.groups > 0 && reasonsCard(tally, filter, live),
    card(['Groups', live && mendable && mendAll({ ...filter, status: mendable }, `all ${mendable}`)],
      groupTable(listed.items, now, live, none), pager(listed)),
  ];
}
