import { h } from './dom.js';

export const count = (n) => Number(n.rawJSON ?? n).toLocaleString('en-US', { maximumFractionDigits: n < 100 ? 1 : 0 });
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const words = (name) => name.replaceAll('_', ' ');
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${count(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

// wait drops the fraction from a duration as the broker spells it.
export const wait = (text) => text?.replace(/\.\d+/, '');

const units = [['d', 86400], ['h', 3600], ['m', 60], ['s', 1]];

export function span(seconds) {
  const i = Math.min(units.length - 1, units.filter(([, size]) => size > seconds).length);
  const [[unit, size], lesser] = units.slice(i);
  const rest = lesser && Math.floor((seconds % size) / lesser[1]);
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${lesser[0]}` : ''}`;
}

// duration is exact where a span would say 0s.
export function duration(millis) {
  if (millis < 1000) return `${millis}ms`;
  return millis < 60_000 ? `${count(millis / 1000)}s` : span(millis / 1000);
}

// All times are in UTC, as on the command line.
export const clock = (time) => new Date(time).toISOString().slice(11, 23);
export const instant = (time) => new Date(time).toISOString().slice(0, 19).replace('T', ' ') + ' UTC';

export function relative(time, now) {
  if (!time) return undefined;
  const seconds = (new Date(time) - new Date(now)) / 1000;
  return h('time', { datetime: time, title: instant(time) },
    seconds > 0 ? `in ${span(seconds)}` : `${span(-seconds)} ago`);
}
