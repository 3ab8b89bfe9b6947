import { h, patch, svg } from './dom.js';
import { clock, count } from './format.js';

// The top of an axis is 2, 4, 6, 8 or 10 times a power of ten, so that its half is round too.
function ceiling(samples, fields) {
  const most = Math.max(2, ...samples.flatMap((sample) => fields.map((field) => sample[field])));
  const step = 2 * 10 ** Math.floor(Math.log10(most / 1.01));
  return Math.ceil(most / step) * step;
}

const timeRange = (samples) => [samples[0], samples.at(-1)].map((sample) => Date.parse(sample.time));

// plot draws in a box of 100 by 100, which the style stretches.
function plot(samples, fields, top) {
  const [first, last] = timeRange(samples);
  const x = (sample) => (100 * (Date.parse(sample.time) - first) / (last - first || 1)).toFixed(2);
  const box = { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' };
  return svg('svg', box, fields.map((field) => {
    const y = (sample) => (100 - 100 * sample[field] / top).toFixed(2);
    const line = 'M' + samples.map((sample) => `${x(sample)},${y(sample)}`).join('L');
    return svg(`g.${field}`, svg('path.area', { d: `${line}V100H0Z` }), svg('path.line', { d: line }));
  }));
}

export const spark = (samples = [], field) =>
  h('span.spark', samples.length > 1 && plot(samples, [field], ceiling(samples, [field])));

function chart(title, samples, labels, none) {
  const fields = Object.keys(labels);
  if (samples.length < 2) return h('section.card.chart', h('div.title', h('h2', title)), h('p.empty', none));
  const top = ceiling(samples, fields);
  const second = (sample) => clock(sample.time).slice(0, 8);
  const legend = (sample) =>
    fields.map((field) => h(`span.${field}`, h('i'), labels[field], ' ', h('b', count(sample[field]))));
  const onpointermove = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const [first, last] = timeRange(samples);
    const time = first + (clientX - left) / width * (last - first);
    const sample = samples.find((each) => Date.parse(each.time) >= time) ?? samples.at(-1);
    const tip = currentTarget.querySelector('.tip');
    patch(tip, h('span.muted', second(sample)), legend(sample));
    tip.style.translate = `${Math.max(0, Math.min(clientX - left + 12, width - tip.offsetWidth))}px`;
  };
  return h('section.card.chart', h('div.title', h('h2', title), h('span.legend', legend(samples.at(-1)))),
    h('div.axes',
      h('div.y', [top, top / 2, 0].map((n) => h('span', count(n)))),
      h('div.plot', { onpointermove }, plot(samples, fields, top), h('div.tip.legend', { 'data-own': true })),
      h('div.x', h('span', second(samples[0])), h('span', second(samples.at(-1))))));
}

// flowCharts shows nothing for stored data, of which there are no samples.
export function flowCharts({ samples }, { live, readOnly }) {
  const none = live ? 'The first samples come in a few seconds.' : 'No samples reach back to this moment.';
  return !readOnly && h('div.pair',
    chart('Queue depth', samples, { depth: 'Messages' }, none),
    chart('Messages a second', samples, { queued: 'Queued', consumed: 'Consumed' }, none));
}
