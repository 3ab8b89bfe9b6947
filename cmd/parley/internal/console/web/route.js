// A view's URL is #/VIEW?NAME=VALUE. The parameter at, the moment shown, carries over to every link.

export function route(hash = location.hash) {
  const [, path, query] = hash.slice(2).match(/^([^?]*)\??(.*)$/s);
  const given = [...new URLSearchParams(query)].filter(([, value]) => value !== '');
  return { view: path || 'services', params: Object.fromEntries(given) };
}

export function href(view, params = {}) {
  const kept = Object.entries({ at: route().params.at, ...params })
    .filter(([, value]) => value !== undefined && value !== '');
  return `#/${view}${kept.length ? `?${new URLSearchParams(kept)}` : ''}`;
}

// here is this view with some parameters changed, from its first page.
export const here = (changes) => href(route().view, { ...route().params, after: undefined, ...changes });

export const go = (url) => location.assign(url);

// differences names the parameters in which two URLs differ, and has 'view' if their views do.
export function differences(before, after) {
  const [a, b] = [before, after].map(route).map(({ view, params }) => ({ ...params, view }));
  return Object.keys({ ...a, ...b }).filter((name) => a[name] !== b[name]);
}
