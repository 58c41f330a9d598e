// Pieces of a page that the server renders later: at once, when they come into view, or again and again.

const POLL_MILLIS = 2000;

const requests = new WeakMap();
let pending = 0;

export async function fetchPart(url, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.text();
}

function fill(target, html) {
  target.innerHTML = html;
  target.dispatchEvent(new Event('filled', { bubbles: true }));
}

function notice(text) {
  return Object.assign(document.createElement('p'), { className: 'notice', role: 'alert', textContent: text });
}

function countPending(change) {
  pending += change;
  document.querySelector('main').ariaBusy = pending > 0 ? 'true' : null;
}

/** Fills `target` with a part, or with the reason why it could not. */
export async function load(target, url) {
  requests.get(target)?.abort();
  const request = new AbortController();
  requests.set(target, request);
  target.classList.add('loading');
  countPending(1);
  try {
    fill(target, await fetchPart(url, request.signal));
  } catch (error) {
    if (request.signal.aborted) return;
    target.replaceChildren(notice(`This could not be loaded: ${error.message}`));
  } finally {
    countPending(-1);
  }
  target.classList.remove('loading');
  target.scrollTop = 0;
}

const viewport = new IntersectionObserver(entries => {
  for (const { target } of entries.filter(entry => entry.isIntersecting)) {
    viewport.unobserve(target);
    load(target, target.dataset.loadInView);
  }
});

export function loadParts(within) {
  for (const target of within.querySelectorAll('[data-load]')) load(target, target.dataset.load);
  for (const target of within.querySelectorAll('[data-load-in-view]')) viewport.observe(target);
}

/** Keeps a list up to date, but not under the reader's hand, and marks the rows that are new. */
export function poll(target) {
  const pause = document.querySelector('#pause');
  pause.addEventListener('click', () => {
    pause.ariaPressed = String(pause.ariaPressed !== 'true');
    pause.textContent = pause.ariaPressed === 'true' ? 'Resume' : 'Pause';
  });
  const isPointedAt = () => matchMedia('(hover)').matches && target.querySelector('tbody:hover');
  const isResting = () => pause.ariaPressed === 'true' || document.hidden || isPointedAt() || target.contains(document.activeElement);
  async function refresh() {
    const html = await fetchPart(target.dataset.poll);
    if (isResting()) return;
    const known = new Set([...target.querySelectorAll('tr[id]')].map(row => row.id));
    fill(target, html);
    for (const row of target.querySelectorAll('tr[id]')) row.classList.toggle('fresh', !known.has(row.id));
  }
  async function round() {
    const start = performance.now();
    try {
      if (!isResting()) await refresh();
    } catch (error) {
      target.querySelector('.notice')?.remove();
      target.prepend(notice(`This list is out of date, and is tried again: ${error.message}`));
    }
    // A search that is slow must leave the server time for others.
    setTimeout(round, Math.max(POLL_MILLIS, 4 * (performance.now() - start)));
  }
  setTimeout(round, POLL_MILLIS);
}
