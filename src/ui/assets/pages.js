// What the pages gain from a script. It writes no markup: the server renders and escapes all of that.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const clock = { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' };
const thisYear = new Intl.DateTimeFormat(undefined, clock);
const anyYear = new Intl.DateTimeFormat(undefined, { ...clock, year: 'numeric' });

function localTime(text) {
  const time = new Date(text);
  return (time.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(time);
}

function enliven(within) {
  for (const time of all('time', within)) {
    time.title = time.dateTime;
    time.textContent = localTime(time.dateTime);
  }
  all('.chart', within).forEach(enlivenChart);
}

const loading = new WeakMap();

/** Fills `target` with a part that the server renders, or with the reason why it could not. */
async function load(target, url) {
  loading.get(target)?.abort();
  const request = new AbortController();
  loading.set(target, request);
  target.ariaBusy = 'true';
  try {
    const response = await fetch(url, { signal: request.signal });
    if (!response.ok) throw new Error((await response.json()).detail);
    target.innerHTML = await response.text();
    enliven(target);
  } catch (error) {
    if (request.signal.aborted) return;
    const notice = Object.assign(document.createElement('p'), { className: 'notice', role: 'alert' });
    notice.textContent = `This could not be loaded: ${error.message}`;
    target.replaceChildren(notice);
  }
  target.ariaBusy = null;
  target.scrollTop = 0;
}

/** A column tells its values, the arrow keys move among columns, and a drag takes several. */
function enlivenChart(chart) {
  const [plot, readout] = all('svg, .readout', chart);
  const columns = all('a', plot);
  const place = event => columns.indexOf(event.target.closest('a'));
  const address = at => new URL(columns[at].getAttribute('href'), location);
  let anchor = -1;

  function point(event) {
    const at = place(event);
    if (at < 0) return;
    const [start, ...values] = columns[at].ariaLabel.split(' ');
    readout.textContent = `${localTime(start)} · ${values.join(' ') || 'nothing'}`;
    readout.hidden = false;
    columns.forEach((column, other) => column.classList.toggle('swept', anchor >= 0 && (other - anchor) * (other - at) <= 0));
  }
  function leave() {
    anchor = -1;
    readout.hidden = true;
    for (const column of columns) column.classList.remove('swept');
  }
  for (const name of ['pointerover', 'focusin']) plot.addEventListener(name, point);
  for (const name of ['pointercancel', 'focusout']) plot.addEventListener(name, leave);
  chart.addEventListener('pointerleave', leave);
  plot.addEventListener('mousedown', event => {
    event.preventDefault();
    anchor = event.button === 0 ? place(event) : -1;
  });
  chart.addEventListener('mouseup', () => {
    const swept = all('.swept', plot).map(column => columns.indexOf(column));
    anchor = -1;
    if (swept.length < 2) return;
    const range = address(swept[0]);
    range.searchParams.set('to', address(swept.at(-1)).searchParams.get('to'));
    location.assign(range);
  });
  plot.addEventListener('keydown', event => {
    columns[place(event) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]]?.focus();
  });
}

/** Choosing, folding and stepping through spans. Rows are flat, and their levels make the tree. */
function enlivenWaterfall(waterfall) {
  const panel = document.querySelector('#panel');
  const rows = all('[role=treeitem]', waterfall);
  const levels = rows.map(row => Number(row.ariaLevel));
  let chosen = rows.findIndex(row => row.ariaSelected);
  let pause;

  const parentOf = at => levels.findLastIndex((level, other) => other < at && level < levels[at]);
  const nextShown = () => rows.findIndex((row, at) => at > chosen && !row.hidden);
  const previousShown = () => rows.findLastIndex((row, at) => at < chosen && !row.hidden);

  function applyFolds() {
    const height = waterfall.querySelector('.ruler').offsetHeight;
    const grown = new Set();
    let foldedLevel = Infinity;
    rows.forEach((row, at) => {
      const hidden = levels[at] > foldedLevel;
      if (row.hidden && !hidden) grown.add(row.parentNode);
      if (row.hidden !== hidden) row.hidden = hidden;
      if (!hidden) foldedLevel = row.ariaExpanded === 'false' ? levels[at] : Infinity;
    });
    // A group that is out of view is not measured, so it is told its height.
    for (const group of all('.lazy', waterfall)) {
      const shown = [...group.children].filter(row => !row.hidden).length;
      group.hidden = shown === 0;
      group.style.containIntrinsicBlockSize = `${shown * height}px`;
    }
    // Folded, many groups were in view. They sit out until the browser sees that they no longer are.
    if (grown.size <= 3) return;
    grown.delete(rows[chosen].parentNode);
    for (const group of grown) group.style.contentVisibility = 'hidden';
    requestAnimationFrame(() => requestAnimationFrame(() => {
      for (const group of grown) group.style.contentVisibility = '';
    }));
  }

  function fold(some, folded) {
    for (const row of some) if (row.ariaExpanded) row.ariaExpanded = String(!folded);
    applyFolds();
    if (rows[chosen].hidden) choose(previousShown());
  }

  function choose(at, { focus = true, wait = 0 } = {}) {
    const row = rows[at];
    if (!row) return;
    rows[chosen].ariaSelected = null;
    rows[chosen].removeAttribute('tabindex');
    Object.assign(row, { ariaSelected: 'true', tabIndex: 0 });
    chosen = at;
    if (row.hidden) {
      for (let above = at, level = levels[at]; above >= 0; above--) {
        if (levels[above] >= level) continue;
        level = levels[above];
        rows[above].ariaExpanded = 'true';
      }
      applyFolds();
    }
    if (focus) row.focus({ preventScroll: true });
    row.scrollIntoView({ block: 'nearest' });
    clearTimeout(pause);
    pause = setTimeout(() => {
      const address = new URL(location);
      address.searchParams.set('span', row.id.slice(1));
      address.searchParams.delete('earlier');
      history.replaceState(null, '', address);
      const source = new URL(panel.dataset.source, location);
      source.searchParams.set('span', row.id.slice(1));
      load(panel, source);
    }, wait);
  }

  function chooseNext(kind) {
    const marked = rows.flatMap((row, at) => (row.classList.contains(kind) ? [at] : []));
    choose(marked.find(at => at > chosen) ?? marked[0], { focus: false });
  }

  waterfall.addEventListener('click', event => {
    const row = event.target.closest('[role=treeitem]');
    const { fold: folds, next } = event.target.dataset;
    if (folds) {
      fold(rows.filter((_, at) => folds === 'false' || levels[at] > 1), folds === 'true');
      rows[chosen].scrollIntoView({ block: 'nearest' });
    }
    if (next) chooseNext(next);
    if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (event.target.matches('[aria-expanded] i')) fold([row], row.ariaExpanded === 'true');
    else choose(rows.indexOf(row));
  });

  waterfall.querySelector('[role=tree]').addEventListener('keydown', event => {
    const row = rows[chosen];
    // While a key is held, the spans that pass are not fetched.
    const go = at => choose(at, { wait: event.repeat ? 150 : 0 });
    const action = {
      ArrowDown: () => go(nextShown()),
      ArrowUp: () => go(previousShown()),
      ArrowLeft: () => (row.ariaExpanded === 'true' ? fold([row], true) : go(parentOf(chosen))),
      ArrowRight: () => (row.ariaExpanded === 'false' ? fold([row], false) : go(nextShown())),
      Home: () => go(0),
      End: () => go(rows.findLastIndex(other => !other.hidden)),
      Enter: () => panel.focus(),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });

  const find = waterfall.querySelector('#find');
  find.addEventListener('submit', event => {
    if (find.elements.find.value !== find.elements.find.defaultValue) return;
    event.preventDefault();
    chooseNext('match');
  });
  waterfall.querySelector('#critical').addEventListener('change', event => {
    waterfall.classList.toggle('without-path', !event.target.checked);
  });

  const scroller = waterfall.querySelector('.scroller');
  const map = waterfall.querySelector('.map');
  if (map) {
    const frame = map.querySelector('rect');
    const mark = () => {
      frame.setAttribute('y', (rows.length * scroller.scrollTop) / scroller.scrollHeight);
      frame.setAttribute('height', (rows.length * scroller.clientHeight) / scroller.scrollHeight);
    };
    scroller.addEventListener('scroll', mark);
    new ResizeObserver(mark).observe(waterfall.querySelector('[role=tree]'));
    map.addEventListener('click', event => {
      const { top, height } = map.getBoundingClientRect();
      choose(Math.floor((rows.length * (event.clientY - top)) / height));
    });
  }
  const below = rows[chosen].getBoundingClientRect().bottom - scroller.getBoundingClientRect().bottom;
  if (below > 0) scroller.scrollTop = below + scroller.clientHeight / 2;
  rows[chosen].focus({ preventScroll: true });
}

// Empty fields stay out of the address, which people share.
document.addEventListener('formdata', ({ formData }) => {
  const filled = [...formData].filter(([, value]) => value !== '');
  for (const name of new Set(formData.keys())) formData.delete(name);
  for (const [name, value] of filled) formData.append(name, value);
}, true);

document.addEventListener('click', event => {
  for (const popover of all('.popover[open]')) popover.open = popover.contains(event.target);
  if (event.target.closest('a, summary') || !getSelection().isCollapsed) return;
  event.target.closest('tr')?.querySelector('.row-link')?.dispatchEvent(new MouseEvent('click', event));
});

document.addEventListener('keydown', event => {
  if (event.key === 'Escape') for (const popover of all('.popover[open]')) popover.open = false;
  if (event.key !== '/' || event.target.matches('input, select') || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const box = document.querySelector('#find [type=search]') ?? document.querySelector('.jump input');
  box.focus();
  box.select();
});

enliven(document);
all('.waterfall').forEach(enlivenWaterfall);
for (const target of all('[data-load]')) load(target, target.dataset.load);
