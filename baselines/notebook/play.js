const PLAY = `
  <div class="uttt-playing">
    <div class="uttt-players"></div>
    <div class="uttt-board" tabindex="-1"><div></div><div></div><div class="uttt-row uttt-pass"></div></div>
    <div class="uttt-row">
      <button data-do="undo" title="Ctrl+Z">Undo</button>
      <button data-do="hint">Hint</button>
      <button data-do="review">Review</button>
      <button data-do="restart">New game</button>
    </div>
    <p class="uttt-message" role="status"></p>
  </div>
  <div class="uttt-reviewing" hidden>
    <div class="uttt-row"><button data-do="back">Back to the board</button></div>
    <div></div>
  </div>`;
const STOPPED = "The kernel has stopped, so this board is a still picture. Run the cell to play.";
const SILENT = "The kernel has not answered yet: it is busy with a cell, or it has stopped.";
const PATIENCE = 3000; // milliseconds
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The cell that is nearest to a box; or with a direction, the nearest of those that lie that way.
function nearest(cells, [left, top], [across, down] = [0, 0]) {
  function distance({ box }) {
    const [x, y] = [box[0] - left, box[1] - top];
    if ((across || down) && x * across + y * down <= 0) return Infinity;
    return Math.hypot(x, y) + 2 * Math.abs(x * down + y * across);
  }
  const reachable = cells.filter((cell) => distance(cell) < Infinity);
  return reachable.sort((a, b) => distance(a) - distance(b))[0];
}

function render({ model, el }) {
  const root = mountWidget(model, el, PLAY);
  const find = (selector) => root.querySelector(selector);
  const board = find(".uttt-board");
  const [picture, overlay, passPlace] = board.children;
  let isLive = true;
  let waitingFor = null; // the request that Python has not yet answered
  let lastBox = [0, 0];
  let reviewed = null;

  function send(request) {
    waitingFor = request;
    setTimeout(() => {
      if (waitingFor === request) find(".uttt-message").textContent = SILENT;
    }, PATIENCE);
    draw();
    model.send(request);
  }

  function moveButton({ action, name, box }) {
    const button = document.createElement("button");
    Object.assign(button, { ariaLabel: name, textContent: box ? "" : "Pass", box });
    button.onfocus = () => (lastBox = box ?? lastBox);
    button.onclick = (event) => {
      const isSecondOfDoubleClick = event.detail > 1;
      if (!isSecondOfDoubleClick) send({ do: "play", action });
    };
    if (box) {
      const { width, height } = picture.firstElementChild.viewBox.baseVal;
      const [left, top, size] = box.map((pixels) => 100 * pixels);
      button.style.cssText = `left: ${left / width}%; top: ${top / height}%;
        width: ${size / width}%; height: ${size / height}%`;
    }
    return button;
  }

  // The focus waits on the board while there is no move, and then goes to the nearest one.
  function drawMoves() {
    const hadFocus = board.contains(document.activeElement);
    if (hadFocus) board.focus({ preventScroll: true });
    const canMove = isLive && waitingFor?.do !== "play";
    const buttons = canMove ? model.get("targets").map(moveButton) : [];
    const cells = buttons.filter((button) => button.box);
    overlay.replaceChildren(...cells);
    passPlace.replaceChildren(...buttons.filter((button) => !button.box));
    if (!hadFocus) return;
    nearest(cells, lastBox)?.focus({ preventScroll: true });
    passPlace.firstElementChild?.focus(); // This scrolls to it, if the board is partly out of view.
  }

  function drawReview() {
    const games = isLive && model.get("reviewed").games ? model.get("reviewed") : null;
    if (games === reviewed) return;
    const hadFocus = root.contains(document.activeElement);
    const viewer = document.createElement("div");
    reviewed = games;
    find(".uttt-playing").hidden = Boolean(games);
    find(".uttt-reviewing").hidden = !games;
    find(".uttt-reviewing").lastElementChild.replaceWith(viewer);
    if (games) mountViewer(viewer, games, { ply: Infinity });
    if (hadFocus) (games ? viewer : board).focus({ preventScroll: true });
  }

  function draw() {
    const waiting = waitingFor && (waitingFor.do === "hint" ? "Thinking…" : "…");
    find(".uttt-players").textContent = model.get("sides");
    picture.innerHTML = model.get("picture");
    find(".uttt-message").textContent = isLive ? (waiting ?? model.get("message")) : STOPPED;
    find(".uttt-message").classList.toggle("uttt-stopped", !isLive);
    for (const button of root.querySelectorAll("[data-do]")) button.disabled = !isLive;
    drawReview();
    drawMoves();
  }

  for (const button of root.querySelectorAll("[data-do]")) {
    button.onclick = () => send({ do: button.dataset.do });
  }
  root.onkeydown = (event) => {
    // A held Enter would press one cell after another, since the focus moves on to the next.
    if (event.key === "Enter" && event.repeat && !reviewed) event.preventDefault();
    if (isUndoOrRedo(event)) event.preventDefault();
    if (isUndo(event) && isLive && !reviewed) send({ do: "undo" });
  };
  board.onkeydown = (event) => {
    if (!DIRECTIONS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    const direction = event.target === board ? undefined : DIRECTIONS[event.key];
    nearest([...overlay.children], lastBox, direction)?.focus();
  };
  model.on("change:answers", () => (waitingFor = null));
  model.on("change", draw);
  watchKernel(model, (live) => {
    [isLive, waitingFor] = [live, null];
    draw();
  });
  draw();
}

export default { render };
