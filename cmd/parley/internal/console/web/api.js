// A number that JavaScript would round or respell stays as it was written.
const exact = (value, source) => (typeof value === 'number' && String(value) !== source ? JSON.rawJSON(source) : value);

// An outage says nothing about what was asked for, so what was last seen may stay on the page.
const outage = (message) => Object.assign(new Error(message), { outage: true });
const passing = ['busy', 'timeout', 'internal'];

async function exchange(path, options) {
  try {
    const response = await fetch(new URL(path, location.origin + location.pathname), options);
    return { response, text: await response.text() };
  } catch (error) {
    throw error.name === 'AbortError' ? error : outage('Parley does not answer.');
  }
}

async function request(path, options, revive, onProgress) {
  const { response, text } = await exchange(path, options);
  const type = response.headers.get('Content-Type') ?? '';
  // A proxy's own error page is markup, of which only the status is worth showing.
  if (!type.startsWith('application/json')) {
    throw outage(type.startsWith('text/plain') && text ? text : `Parley does not answer (HTTP ${response.status}).`);
  }
  if (!JSON.rawJSON) throw new Error('This browser would round large numbers. Use a newer one.');
  const reply = JSON.parse(text, revive);
  if (!response.ok) {
    const { code, message } = reply.error;
    throw passing.includes(code) ? outage(message) : new Error(message);
  }
  if (response.status !== 202) return reply;
  onProgress(reply.percent);
  return request(`api/pending?id=${reply.pending}`, options, revive, onProgress);
}

export const command = (name, body) => request(`api/${name}`, { method: 'POST', body: JSON.stringify(body) });

// origins has, for each content that came cut, the question that gave it.
const origins = new WeakMap();

function question({ name, query = {}, at, ...more }, signal, onProgress) {
  const revive = (_, value, { source }) => {
    if (value?.digest) origins.set(value, { name, query, at });
    return exact(value, source);
  };
  const parameters = new URLSearchParams({ q: JSON.stringify(query), at: at ?? '', ...more });
  if (onProgress) parameters.set('progress', 1);
  // The samples of charts are the console's own, and are reckoned with.
  return request(`api/${name}?${parameters}`, { signal }, name === 'charts' ? undefined : revive, onProgress);
}

// asker asks every question of one rendering about the same moment. One that takes long calls onProgress.
export const asker = (at, signal, onProgress) => (name, query, moment = at) =>
  question({ name, query, at: moment }, signal, onProgress);

// whole fetches the rest of a content, if that came cut.
export async function whole(content) {
  if (!content.digest) return content;
  const origin = content.position ? { name: 'entry', query: { position: content.position } } : origins.get(content);
  return question({ ...origin, whole: content.digest });
}

// number reads a parameter of the URL.
export function number(text = '0') {
  if (!/^\d{1,18}$/.test(text)) throw new Error(`"${text}" is not a number.`);
  return JSON.rawJSON(String(BigInt(text)));
}
