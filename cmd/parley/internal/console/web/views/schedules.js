import { scheduleActions } from '../actions.js';
import { h } from '../dom.js';
import { instant, relative } from '../format.js';
import { name } from '../names.js';
import { badge, card, heading, link, pager, serviceLink, table } from '../parts.js';

function next({ paused, next_ticks: [first, ...later] }, now) {
  if (paused) return badge('paused');
  return first && [
    h('div', h('time', instant(first)), ' ', h('span.muted', relative(first, now))),
    later.map((tick) => h('div.muted', h('time', instant(tick)))),
  ];
}

export async function schedules({ ask, params: { after }, live, now, broker }) {
  // Only the broker that runs a schedule knows how it stands, and can change that.
  const isOwn = (row) => (row.broker ?? broker) === broker;
  const listed = await ask('schedules', { after });
  return [
    heading([], 'Schedules'),
    card('Each tick posts one message', table(listed.items, (row) => row.name, {
      Schedule: (row) => link('log', { service: 'parley/schedule', client: row.name }, name(row.name)),
      When: (row) => [h('code', row.cron ?? `every ${row.every}`), row.cron && h('div.muted', row.zone)],
      To: (row) => (row.to_topic ? [h('span.muted', 'topic '), link('topics', {}, name(row.to))] : serviceLink(row.to)),
      Missed: (row) => row.missed,
      Last: (row) => isOwn(row) && (relative(row.last_tick, now) ?? h('span.muted', 'never')),
      '+Next': (row) => (isOwn(row) ? next(row, now) : h('span.muted', 'runs on ', name(row.broker))),
      _Actions: (row) => live && isOwn(row) && scheduleActions(row),
    }, 'The catalog has no schedule.'), pager(listed)),
  ];
}
