import { resume, resumeQueue, skip, unlock } from '../actions.js';
import { number } from '../api.js';
import { block, brief } from '../content.js';
import { h } from '../dom.js';
import { count, instant, relative } from '../format.js';
import { name, wholeName } from '../names.js';
import {
  badge, card, dialogLink, droppedService, empty, footer, groupLink, heading, link, notice, pager, serviceLink,
  shareNotice, table,
} from '../parts.js';
import { endpointTable } from './dialogs.js';
import { entries, readLog } from './log.js';
import { runCard } from './run.js';

const shownEntries = 10;
const shownDialogs = 20;
const remedies = {
  resume_group: resume, skip, unlock,
  resume_queue: ({ service }) => resumeQueue(service),
  redrive: ({ service, name: group }) => link('dead', { service, group }, 'See dead letters'),
};

function leads(found, live) {
  // Links and buttons are for this broker, where the same names may be those of another group.
  if (found.broker) return h('span.muted', 'See the console of ', name(found.broker));
  const group = { service: found.service, name: found.group, status: found.obstacle, message: found.message };
  return [
    found.depth > 0 && groupLink(found.service, found.group), dialogLink(found.dialog),
    found.obstacle === 'waits_for_route' && link('routes', {}, 'See routes'),
    live && found.remedies?.map((remedy) => remedies[remedy]?.(group)),
  ];
}

const finding = (found, live) => h('li', { 'data-depth': Math.min(found.depth, 4) },
  badge(found.obstacle), h('div.grow', found.text, found.detail && h('pre', found.detail)),
  h('span.row', leads(found, live)));

// What an absent group has left behind still holds. Any other finding is from just before it finished.
const outlasting = ['dead_letters', 'at_quota', 'state_expired', 'has_gone'];

function ending(log) {
  const [last] = log.items ?? [];
  if (!last) return h('li', badge('absent'), h('div.grow', 'It holds nothing, and the log has nothing of it.'));
  return h('li', badge('finished'),
    h('div.grow', `It holds nothing any more. Last, at position ${last.position}, ${last.text}.`));
}

const waiting = (message, now) => h('li', { 'data-key': message.id },
  h('div.row', h('strong', name(message.type)), dialogLink(message.dialog),
    h('span.muted', message.from && ['from ', name(message.from), ', '], relative(message.sent_at, now),
      ` · attempt ${message.attempt}`)),
  message.parts.map(block));

function holdings(held, now) {
  const leftOut = held.too_large && empty("Its state and next message do not fit in the NATS server's max_payload.");
  const behind = held.depth - held.messages.length;
  return h('div.pair', { 'data-key': 'holdings' },
    card('Waiting messages', held.messages.length ? h('ul.messages', held.messages.map((each) => waiting(each, now)))
      : leftOut || empty('None is waiting.'), behind > 0 && footer(`${count(behind)} more`)),
    card('State', held.state ? h('div.padded', block(held.state)) : leftOut || empty('It has no state.')));
}

const recordsCard = (records) => card('Records', table(records.items, (row) => `record ${row.number}`, {
  Record: (row) => row.number,
  At: (row) => h('time', instant(row.at)),
  '+Value': (row) => brief(row.content),
}, 'It has no record here.'), pager(records));

// recorded shows a run by its steps, and any other group's records as they are.
async function recorded({ ask, params: { after }, now }, place) {
  const run = await ask('run', { ...place, before: number(after) });
  if (run) return runCard(run, now);
  const records = await ask('records', { ...place, after });
  return (records.items.length > 0 || after !== undefined) && recordsCard(records);
}

export async function group(page) {
  const { ask, params: { service, group: own }, live, now } = page;
  const place = { service, group: own };
  if (!service) throw new Error('Name a service.');
  const [declared] = (await ask('outline', { service })).services;
  if (declared.dropped) return droppedService(service);
  const held = await ask('group', place);
  // The group tells how many dialogs it has. To count them in the past would rebuild each one.
  const firstDialogs = { ...place, limit: shownDialogs, uncounted: true };
  // The log is read after the group, so that it has the turn with which an absent one finished.
  const [why, endpoints, records, log] = await Promise.all([
    ask('why', place), ask('dialogs', firstDialogs), held?.state && recorded(page, place),
    readLog(page, { ...place, limit: shownEntries }).catch((error) => ({ error }))]);
  const gone = !held || why.findings[0].obstacle === 'absent';
  const moreDialogs = gone ? 0 : held.endpoints - endpoints.items.length;
  const findings = why.findings.filter((found) => !gone || found.depth === 0 && outlasting.includes(found.obstacle));
  return [
    heading([link('groups', {}, 'Groups'), serviceLink(service)], wholeName(own), link('log', place, 'Whole log')),
    gone && shareNotice(declared, page.broker),
    card('Why', h('ul.findings', gone && ending(log), findings.map((found) => finding(found, live))),
      why.cut && footer('There is more than can be followed here.')),
    !gone && [
      records,
      holdings(held, now),
      card('Dialogs', endpointTable(endpoints.items, now),
        endpoints.next && moreDialogs > 0
          && footer(`${count(moreDialogs)} more`, link('dialogs', place, 'All its dialogs'))),
    ],
    card('Lately', log.error ? notice('warn', log.error.message) : entries(log.items),
      log.older
        && footer(`More from position ${log.older} back`, link('log', { ...place, after: log.older }, 'Older'))),
  ];
}
