// Buttons that change the broker. Each first finds what it would change, names that in its question, and
// then changes only that.
import { asker, command, whole } from './api.js';
import { confirm, listing, toast } from './confirm.js';
import { indent } from './content.js';
import { h } from './dom.js';
import { keepFocus } from './focus.js';
import { count, counted } from './format.js';
import { name, spelled } from './names.js';

const gatheredAtOnce = 5000;
// A job is bounded, or it could chase a service that fails faster than it is listed.
const mostGathered = 1_000_000;
const ask = asker();
let busy = false;

// button calls act, which returns the kind and the text of a toast, or nothing if it was cancelled.
function button(id, label, about, act) {
  const onclick = async () => {
    if (busy) return;
    busy = true;
    const outcome = await act().catch((error) => ['bad', error.message]);
    busy = false;
    keepFocus();
    if (!outcome) return;
    toast(...outcome);
    dispatchEvent(new Event('changed'));
  };
  const attributes = { onclick, 'data-key': id, 'data-command': id, 'aria-label': about && `${label} ${about}` };
  return h('button.action', attributes, label);
}

async function gather(question, filter) {
  let items = [];
  let after;
  do {
    const page = await ask(question, { ...filter, after, limit: gatheredAtOnce, uncounted: true });
    items = items.concat(page.items);
    after = page.next;
    if (after) toast('calm', `Found ${count(items.length)} so far…`);
  } while (after && items.length < mostGathered);
  return items;
}

// inBatches sends a command for each batch of items, and tells how many it has changed.
async function inBatches({ id, done, noun, batch }, items, request, job) {
  let changed = 0;
  let why, failure;
  for (let i = 0; i < items.length && !failure && !job.signal.aborted; i += batch) {
    const outcome = await command(id, request(items.slice(i, i + batch))).catch((error) => {
      if (i === 0) throw error;
      return { count: 0, failure: error.message };
    });
    changed += outcome.count;
    why ??= outcome.why;
    failure = outcome.failure;
    job.tell(`${done} ${count(changed)} of ${count(items.length)}…`);
  }
  if (changed === items.length) return ['good', `${done} ${counted(changed, noun)}.`];
  const part = `${done} ${count(changed)} of ${counted(items.length, noun)}`;
  if (failure) return ['bad', `${part}, and then failed: ${failure}`];
  return ['warn', job.signal.aborted ? `${part}, and stopped.` : `${part}: ${why ?? 'the rest have changed'}.`];
}

// single is for a command that changes one thing, or finds that there is nothing to change.
function single({ id, key = id, label, verb = label, request, title, effect, destroys, done, already }) {
  const run = async () => ((await command(id, request)).count > 0 ? ['good', done] : ['warn', already]);
  return button(key, label, undefined, () => confirm({ verb, title, effect, destroys, run }));
}

const resuming = {
  id: 'resume-groups', verb: 'Resume', done: 'Resumed', noun: 'group', batch: 1000,
  what: 'Resume', effect: 'The first message gets a new round of attempts.',
};
const skipping = {
  id: 'skip-groups', verb: 'Skip', done: 'Skipped the first message of', noun: 'group', batch: 1000,
  what: 'Skip the first message of',
  effect: 'It becomes a dead letter, which can be redriven, and the messages behind it flow.',
};

const placed = (group) => [name(group.name), ' of ', name(group.service)];

function mendGroups(how, groups, kind) {
  if (!groups.length) return ['warn', `No ${kind} matches any more.`];
  const seen = groups.map(({ service, name: own, status, message }) => ({ service, name: own, status, message }));
  return confirm({
    ...how, list: listing(groups, placed),
    title: [how.what, ' ', groups.length > 1 ? counted(groups.length, kind) : placed(groups[0]), '?'],
    run: (_, job) => inBatches(how, seen, (batch) => ({ groups: batch }), job),
  });
}

const oneGroup = (id, how) => (group) =>
  button(id, how.verb, `${spelled(group.name)} of ${spelled(group.service)}`, async () => mendGroups(how, [group]));

// These take a group as the page shows it, with the id of its first message.
export const resume = oneGroup('resume', resuming);
export const skip = oneGroup('skip', skipping);

// mendAll gives the buttons for the groups that a filter picks. Its status is parked or retrying.
export const mendAll = (filter, suffix) => [['resume-all', resuming], ['skip-all', skipping]].map(([id, how]) =>
  button(id, `${how.verb} ${suffix}`, filter.reason, async () =>
    mendGroups(how, await gather('groups', filter), `${filter.status} group`)));

export const resumeQueue = (service) => single({
  id: 'resume', key: 'resume-queue', label: 'Resume queue', verb: 'Resume', request: { service },
  title: ['Resume the queue of ', name(service), '?'],
  effect: 'Its workers get messages again. A message that has paused it gets a new round of attempts.',
  done: `Resumed the queue of ${service}.`, already: `The queue of ${service} is no longer paused.`,
});

// A transaction may hold more groups than the one shown, and another worker may take it meanwhile.
export const unlock = ({ service, name: group }) => button('unlock', 'Unlock', undefined, async () => {
  const holder = (await ask('group', { service, group }))?.locked_by;
  const request = { service, group, client: holder };
  const held = await command('unlock', { ...request, dry_run: true });
  const released = ['warn', 'The worker that held the group has let it go.'];
  if (!held.count) return released;
  const run = async () => {
    const unlocked = (await command('unlock', request)).count;
    return unlocked ? ['good', `Unlocked ${counted(unlocked, 'group')}.`] : released;
  };
  return confirm({
    verb: 'Unlock', run, list: listing(held.sample, name),
    title: ['Unlock ', held.count > 1 ? counted(held.count, 'group') : name(group), ' of ', name(service), '?'],
    effect: `${holder ?? 'The worker'} can no longer commit, and its messages are delivered again.`,
  });
});

export const skipPublish = ({ subject, message }) => single({
  id: 'skip', label: 'Skip', request: { sink: subject, message },
  title: ['Skip the first message under ', name(subject), '?'], effect: skipping.effect,
  done: 'Skipped 1 message.', already: 'No message waits there any more.',
});

const routesTo = async (broker) => ((await ask('services')).status.routes ?? []).filter((to) => to.broker === broker);

// The broker gives up all of its routes to another at once, so the question names them all.
export const giveUpRoute = (broker) => button('give-up', 'Give up', spelled(broker), async () => {
  const isStuck = (routes) => routes.some((route) => route.problem);
  const flowing = ['warn', `Messages flow to ${broker} again, so nothing was given up.`];
  const routes = await routesTo(broker);
  if (!isStuck(routes)) return flowing;
  const run = async () => {
    // It may have come back while the question was open.
    if (!isStuck(await routesTo(broker))) return flowing;
    const given = await command('skip', { route: broker, all: true });
    return ['good', `Gave up on ${broker}, and on the ${count(given.count)} that waited for it.`];
  };
  return confirm({
    verb: 'Give up', run, destroys: true, title: ['Give up on the broker ', name(broker), '?'],
    list: listing(routes, (route) => [name(route.service), `: ${count(route.depth)} waiting`]),
    effect: `All that waits for it, ${count(routes.reduce((sum, route) => sum + route.depth, 0))} so far, becomes `
      + 'dead letters, and every dialog with it fails for good.',
  });
});

const redriving = {
  id: 'redrive', verb: 'Redrive', done: 'Redrove', noun: 'dead letter', batch: 10_000,
  effect: 'Each message is delivered again, with its id, and stops being a dead letter.',
  // One letter stands for messages that a source missed, and another kind for an answer whose caller has gone.
  takes: (letter) => letter.cause !== 'missed' && letter.service !== 'parley/call',
};
const redirecting = {
  ...redriving, key: 'redirect', verb: 'Redirect', done: 'Redirected',
  effect: 'Each goes there as a new message, and stops being a dead letter.',
  takes: (letter) => letter.cause !== 'missed',
  fields: () => h('label', 'To the service or topic', h('input', { name: 'to', required: true, autocomplete: 'off' })),
};
const deleting = {
  id: 'delete', verb: 'Delete', done: 'Deleted', noun: 'dead letter', batch: 10_000, destroys: true,
  effect: 'This cannot be undone.', takes: () => true,
};

function changeLetters(how, found) {
  const letters = found.filter(how.takes);
  if (!letters.length) return ['warn', `No dead letter that matches can be ${how.destroys ? 'deleted' : 'sent'}.`];
  const left = found.length - letters.length;
  const ids = letters.map((letter) => letter.id);
  return confirm({
    ...how, fields: how.fields?.(),
    title: `${how.verb} ${ids.length > 1 ? counted(ids.length, how.noun) : `dead letter ${ids[0]}`}?`,
    list: listing(letters, (letter) => [`${letter.id}: `, name(letter.type), ' for ', name(letter.service)]),
    effect: [how.effect, left > 0 && ` ${counted(left, 'other')} cannot be sent again, and will stay.`],
    run: ({ to }, job) => inBatches(how, ids, (batch) => ({ ids: batch, to: to?.trim() }), job),
  });
}

const oneLetter = (how) => (letter) => how.takes(letter)
  && button(how.key ?? how.id, how.verb, `dead letter ${letter.id}`, async () => changeLetters(how, [letter]));

export const redrive = oneLetter(redriving);
export const redirect = oneLetter(redirecting);
export const deleteLetter = oneLetter(deleting);

export const changeAllLetters = (filter) => [redriving, redirecting, deleting].map((how) =>
  button(`${how.key ?? how.id}-all`, `${how.verb} all`, 'that match', async () =>
    changeLetters(how, await gather('dead', filter))));

export const mendLetter = (letter) => redriving.takes(letter) && button('mend', 'Mend', undefined, async () => {
  const body = letter.content ? await whole(letter.content) : { form: 'json', text: '' };
  const editor = h('textarea', { name: 'text', rows: 12, spellcheck: 'false' });
  editor.value = indent(body);
  // An editor has only line feeds.
  const lineEnd = body.form === 'text' && body.text.includes('\r\n') ? '\r\n' : '\n';
  const forms = Object.entries({ json: 'JSON', text: 'Text', base64: 'Bytes, in base64' });
  return confirm({
    verb: 'Send', title: `Mend dead letter ${letter.id}`,
    effect: ['This body goes to ', name(letter.service), ' as a new message, and the dead letter goes.'],
    fields: [
      h('label', 'Body', editor),
      h('label', 'Form', h('select', { name: 'form', value: body.form },
        forms.map(([value, label]) => h('option', { value }, label)))),
    ],
    run: ({ form }, job) => inBatches({ ...redriving, done: 'Mended' }, [letter.id],
      (ids) => ({ ids, body: { form, text: editor.value.replaceAll('\n', lineEnd) } }), job),
  });
});

export function scheduleActions({ name: own, paused }) {
  const about = (verb, rest) =>
    ({ label: verb, request: { name: own }, title: [`${verb} the schedule `, name(own), '?'], ...rest });
  return [
    single(paused
      ? about('Resume', {
        id: 'resume-schedule', effect: 'It goes on with its first tick after now.',
        done: `Resumed the schedule ${own}.`, already: `The schedule ${own} is no longer paused.`,
      })
      : about('Pause', {
        id: 'pause-schedule', effect: 'Ticks that fall while it is paused never fire.',
        done: `Paused the schedule ${own}.`, already: `The schedule ${own} is already paused.`,
      })),
    single(about('Fire', {
      id: 'fire-schedule', effect: 'It posts its message once, now. Its ticks stay as they are.',
      done: `Fired the schedule ${own}.`, already: `The schedule ${own} posted nothing.`,
    })),
  ];
}
