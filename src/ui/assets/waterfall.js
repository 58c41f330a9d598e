// Choosing, folding and stepping through spans. Rows are flat, and their levels make the tree.

import { load } from './parts.js';

const all = (selector, within) => [...within.querySelectorAll(selector)];

function withSpan(url, row) {
  const address = new URL(url, location);
  address.searchParams.set('span', row.id.slice(1));
  for (const name of ['earlier', 'after']) address.searchParams.delete(name);
  return address;
}

export function enlivenWaterfall(waterfall) {
  const panel = document.querySelector('#panel');
  const rows = all('[role=treeitem]', waterfall);
  const levels = rows.map(row => Number(row.ariaLevel));
  let chosen = rows.findIndex(row => row.ariaSelected);
  let pause;
  const find = waterfall.querySelector('#find');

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
      group.style.blockSize = `${shown * height}px`;
    }
    // Folded, many groups were in view. They sit out until the browser sees that they no longer are.
    if (grown.size <= 3) return;
    grown.delete(rows[chosen].parentNode);
    for (const group of grown) group.style.contentVisibility = 'hidden';
    requestAnimationFrame(() => requestAnimationFrame(() => {
      for (const group of grown) group.style.contentVisibility = '';
    }));
  }

  function showChosen() {
    const scroll = () => rows[chosen].scrollIntoView({ block: 'nearest' });
    scroll();
    // Firefox does not scroll to a row that it has not laid out yet.
    requestAnimationFrame(scroll);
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
    showChosen();
    // A new Find, and zooming out, go on from here.
    find.elements.after.value = row.id.slice(1);
    const unzoom = waterfall.querySelector('#unzoom');
    if (unzoom) unzoom.search = withSpan(unzoom.href, row).search;
    clearTimeout(pause);
    pause = setTimeout(() => {
      history.replaceState(null, '', withSpan(location, row));
      load(panel, withSpan(panel.dataset.source, row));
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
      showChosen();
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

  find.addEventListener('keydown', event => {
    const at = { ArrowDown: nextShown, ArrowUp: previousShown }[event.key]?.();
    if (at === undefined) return;
    event.preventDefault();
    choose(at);
  });
  panel.addEventListener('keydown', event => event.key === 'Escape' && rows[chosen].focus());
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
  // After a Find, Enter goes on to the next match.
  const box = find.elements.find;
  const isFinding = new URLSearchParams(location.search).has('after');
  (isFinding ? box : rows[chosen]).focus({ preventScroll: true });
  if (isFinding) box.setSelectionRange(box.value.length, box.value.length);
}
