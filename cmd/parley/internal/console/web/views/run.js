// A durable function's run. Each step is a row, with a bar from its beginning to its end.
import { block, brief, folded } from '../content.js';
import { h } from '../dom.js';
import { clock, count, counted, duration, instant } from '../format.js';
import { name } from '../names.js';
import { badge, card, details, notice, pager, table, tone } from '../parts.js';

const millis = (time) => new Date(time).getTime();

// An undo stands by until its run fails, and that is no time spent.
const standsBy = (step) => step.kind === 'undo' && !step.attempts;
// The rows for a run's failure and its cancel are done as soon as they are there, which is no success.
const mishaps = { fail: 'bad', cancel: 'warn' };

function stepTone(step) {
  if (step.status === 'open') return standsBy(step) ? 'calm' : 'info';
  return mishaps[step.kind] ?? tone(step.status);
}

// extent gives when a step began and ended, or how far it has come.
function extent(step, latest) {
  const from = millis(step.began_at);
  return [from, standsBy(step) ? from : Math.max(from, millis(step.ended_at ?? latest))];
}

// axisOf spans the steps of one page.
function axisOf(steps, latest) {
  const times = steps.flatMap((step) => extent(step, latest));
  const [from, to] = [Math.min(...times), Math.max(...times)];
  return { from, to, percent: (time) => (100 * (time - from)) / Math.max(1, to - from) };
}

function mark(selector, title, from, to, axis) {
  const element = h(selector, { title });
  element.style.left = `${axis.percent(from)}%`;
  element.style.width = `${axis.percent(to) - axis.percent(from)}%`;
  return element;
}

function track(step, latest, axis) {
  const [from, to] = extent(step, latest);
  const failure = ({ attempt, at }) => mark('i.failure.bad', `Attempt ${attempt} failed`, millis(at), millis(at), axis);
  return h('div.track', { role: 'img', 'aria-label': `from ${instant(from)} to ${instant(to)}` },
    mark(`i.bar.${stepTone(step)}`, `${instant(from)} to ${instant(to)}`, from, to, axis),
    step.failed_attempts.map(failure));
}

function took(step, latest) {
  const [from, to] = extent(step, latest);
  return to > from && h('span', { class: !step.ended_at && 'muted' }, duration(to - from));
}

const failedAttempt = ({ attempt, at, reason }) =>
  [h('span.muted', `Attempt ${attempt}, ${instant(at)}`), block(reason)];

function outcome(step) {
  if (standsBy(step)) return h('span.muted', step.status === 'open' ? 'not needed so far' : 'not needed');
  const attempts = step.attempts > 1 && h('span.muted', step.outcome && ' · ', counted(step.attempts, 'attempt'));
  const hasMore = step.reason || step.failed_attempts.length > 0 || step.content && step.content.text !== step.outcome;
  if (!hasMore) return [step.outcome, attempts];
  return folded('value', [step.outcome, attempts],
    step.failed_attempts.map(failedAttempt), block(step.reason), block(step.content));
}

const label = (step) => h('span', { class: step.in && 'inner' }, h('span.muted', step.kind), ' ', name(step.name),
  step.occurrence > 0 && h('span.muted', ` (${step.occurrence + 1})`));

function stepTable(steps, latest) {
  const axis = axisOf(steps, latest);
  return table(steps, (step) => `step ${step.number}`, {
    Step: label,
    Status: (step) => h(`span.badge.${stepTone(step)}`, step.status),
    Began: (step) => h('time.when', { title: instant(step.began_at) }, clock(step.began_at)),
    [`+Timeline: ${steps.length ? duration(axis.to - axis.from) : ''}`]: (step) => track(step, latest, axis),
    '#Took': (step) => took(step, latest),
    '+Outcome': outcome,
  }, 'It has no step here.');
}

function stepPager({ items, next, more = 0, total }) {
  const remark = items.length > 0 && `Steps ${count(more + 1)} to ${count(more + items.length)} of ${count(total)}`;
  return pager({ next, remark, onward: 'Earlier steps', home: 'Latest steps' });
}

export const runCard = (run, now) => card(['Run', badge(run.status)],
  details({
    Started: run.started_at && instant(run.started_at),
    Ended: run.ended_at && instant(run.ended_at),
    Version: run.version,
    Progress: brief(run.progress),
    Result: brief(run.result),
    Error: block(run.error),
    Undos: run.undo_failed && h('span.bad', `${count(run.undo_failed)} failed for good`),
  }),
  run.cut && h('div.padded', notice('warn', 'Its records are too large to read whole. The log has the later steps.')),
  stepTable(run.steps.items, run.ended_at ?? now), stepPager(run.steps));
