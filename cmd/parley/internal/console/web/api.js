// A number that JavaScript would round or respell stays as it was written.
const exact = (_, value, { source }) => (typeof value === 'number' && String(value) !== source ? JSON.rawJSON(source) : value);

async function request(path, options, onProgress) {
  const response = await fetch(new URL(path, location.origin + location.pathname), options).catch((error) => {
    throw error.name === 'AbortError' ? error : new Error('Parley does not answer.');
  });
  const text = await response.text();
  if (response.headers.get('Content-Type') !== 'application/json') throw new Error(text);
  if (!JSON.rawJSON) throw new Error('This browser would round large numbers. Use a newer one.');
  const reply = JSON.parse(text, options.rounded ? undefined : exact);
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { code: reply.error.code });
  if (response.status !== 202) return reply;
  onProgress?.(reply.percent);
  return request(`api/pending?id=${reply.pending}`, options, onProgress);
}

export const command = (name, body) => request(`api/${name}`, { method: 'POST', body: JSON.stringify(body) });

// asker asks every question of one rendering about the same moment. One that takes long calls onProgress.
export function asker(at, signal, onProgress) {
  const ask = (name, query = {}, moment = at) => {
    const parameters = new URLSearchParams({ q: JSON.stringify(query), at: moment ?? '', progress: 1 });
    // The samples of charts are the console's own, and are reckoned with.
    return request(`api/${name}?${parameters}`, { signal, rounded: name === 'charts' }, onProgress);
  };

  // The broker may give an empty page that has a next.
  ask.list = async (name, field, query) => {
    let page = await ask(name, query);
    while (!page[field].length && page.next) page = await ask(name, { ...query, after: page.next });
    return { items: page[field], next: page.next };
  };
  return ask;
}
