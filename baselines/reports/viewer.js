// Steps through games that Python has drawn: see viewer.py. It knows no rules.

const VIEWER = `
  <div class="uttt-row"><select aria-label="game"></select></div>
  <div class="uttt-players"></div>
  <div class="uttt-row uttt-steps">
    <button aria-label="start" title="Start (Home)">|&lt;</button>
    <button aria-label="back" title="Back (left arrow)">&lt;</button>
    <div class="uttt-track"><input type="range" min="0" aria-label="move"><div></div></div>
    <button aria-label="forward" title="Forward (right arrow)">&gt;</button>
    <button aria-label="end" title="End (End)">&gt;|</button>
  </div>
  <div class="uttt-row uttt-place">
    <span role="status"></span>
    <button class="uttt-jump" title="Shift and left arrow">Previous mistake</button>
    <button class="uttt-jump" title="Shift and right arrow">Next mistake</button>
  </div>
  <p class="uttt-comment" aria-live="polite"></p>
  <div class="uttt-pictures"></div>
  <blockquote class="uttt-remark" dir="auto"></blockquote>`;

function picturesOf(game, shapes) {
  const places = [];
  return game.frames.map(({ splices }) => {
    for (const splice of splices) places.splice(...splice);
    return places.map((place) => shapes[place]).join("");
  });
}

// Returns a function that goes to a ply. `ply` is where the first game opens, in place of its own
// choice, and `onMove` hears of each ply that the reader goes to.
function mountViewer(root, { shapes, games }, { ply, onMove, keysFrom = root } = {}) {
  root.classList.add("uttt-viewer");
  root.tabIndex = 0;
  root.innerHTML = VIEWER;
  const find = (selector) => root.querySelector(selector);
  const [chooser, slider] = [find("select"), find("input")];
  const jumps = root.querySelectorAll(".uttt-jump");
  let frames, pictures, mistakes, remarks;

  function show(wanted) {
    ply = Math.min(Math.max(wanted, 0), frames.length - 1);
    slider.value = ply;
    find(".uttt-pictures").innerHTML = pictures[ply];
    find("[role=status]").textContent = `move ${ply} of ${slider.max}`;
    find(".uttt-comment").textContent = frames[ply].comment;
    find(".uttt-comment").classList.toggle("uttt-mistake", frames[ply].mistake);
    find(".uttt-remark").textContent = remarks[ply] ?? "";
  }

  function go(wanted) {
    show(wanted);
    onMove?.(ply);
  }

  function mark(mistake) {
    const element = document.createElement("button");
    element.title = element.ariaLabel = `mistake at move ${mistake}`;
    element.tabIndex = -1;
    element.style.left = `${(100 * mistake) / slider.max}%`;
    element.onclick = () => go(mistake);
    return element;
  }

  function open(game, at = game.opensAt) {
    ({ frames, remarks } = game);
    pictures = picturesOf(game, shapes);
    mistakes = [...frames.keys()].filter((each) => frames[each].mistake);
    slider.max = frames.length - 1;
    find(".uttt-players").textContent = game.players;
    find(".uttt-track div").replaceChildren(...mistakes.map(mark));
    for (const jump of jumps) jump.hidden = !mistakes.length;
    show(at);
  }

  // The search for a mistake goes round the end of the game.
  const previousMistake = () => go(mistakes.findLast((at) => at < ply) ?? mistakes.at(-1) ?? ply);
  const nextMistake = () => go(mistakes.find((at) => at > ply) ?? mistakes[0] ?? ply);
  const steps = {
    Home: () => go(0),
    ArrowLeft: () => go(ply - 1),
    ArrowRight: () => go(ply + 1),
    End: () => go(Infinity),
  };
  root.querySelectorAll(".uttt-steps > button").forEach((button, place) => {
    button.onclick = Object.values(steps)[place];
  });
  [jumps[0].onclick, jumps[1].onclick] = [previousMistake, nextMistake];
  slider.oninput = () => go(slider.valueAsNumber);
  // A click replaces the picture under it, which must not lose the focus.
  find(".uttt-pictures").onclick = () => root.focus({ preventScroll: true });
  keysFrom.addEventListener("keydown", (event) => {
    const keys = event.shiftKey ? { ArrowLeft: previousMistake, ArrowRight: nextMistake } : steps;
    const isForThePage =
      !root.contains(event.target) &&
      (!event.key.startsWith("Arrow") || event.target.matches(".table"));
    if (!keys[event.key] || isForThePage || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  });

  chooser.append(...games.map((game) => new Option(game.label)));
  chooser.parentElement.hidden = games.length < 2;
  chooser.onchange = () => open(games[chooser.selectedIndex]);
  open(games[0], ply);
  return show;
}
