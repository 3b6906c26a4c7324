// The board: a picture made of the parts that page.py has drawn, with a button over each cell.

const DIRECTIONS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

class Board {
  constructor(root, game, parts, onChoose) {
    Object.assign(this, { root, game, parts });
    this.picture = document.createElement("div");
    this.picture.ariaHidden = "true";
    this.picture.innerHTML = parts.blank.join("");
    const { width, height } = this.picture.firstElementChild.viewBox.baseVal;
    this.overlay = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    this.overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.overlay.ariaHidden = "true";
    this.buttons = parts.boxes.map((box, cell) => {
      const button = document.createElement("button");
      const [left, top, size] = box.map((pixels) => 100 * pixels);
      button.style.cssText = `left: ${left / width}%; top: ${top / height}%;
        width: ${size / width}%; height: ${size / height}%`;
      button.dataset.move = game.moveNames[cell];
      button.onclick = () => onChoose(cell);
      button.onfocus = () => this.setCursor(cell);
      return button;
    });
    root.append(this.picture, this.overlay, ...this.buttons);
    root.onkeydown = (event) => this.onKey(event);
    this.setCursor(Math.floor(game.side / 2) * (game.side + 1));
  }

  // The cursor is the one cell that Tab stops at.
  setCursor(cursor) {
    this.cursor = cursor;
    this.buttons.forEach((button, cell) => (button.tabIndex = cell === cursor ? 0 : -1));
  }

  focus(cell = this.cursor) {
    this.buttons[cell].focus({ preventScroll: true });
  }

  place(cell) {
    return [Math.floor(cell / this.game.side), cell % this.game.side];
  }

  onKey(event) {
    if (!DIRECTIONS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const [row, column] = this.place(this.cursor).map((at, axis) =>
      Math.min(Math.max(at + DIRECTIONS[event.key][axis], 0), this.game.side - 1),
    );
    this.focus(row * this.game.side + column);
  }

  // Puts the cursor on the nearest of some cells, without taking the focus from anything else.
  moveCursorTo(cells) {
    const [row, column] = this.place(this.cursor);
    const distance = (cell) => Math.hypot(this.place(cell)[0] - row, this.place(cell)[1] - column);
    const nearest = [...cells].sort((a, b) => distance(a) - distance(b))[0];
    if (nearest === undefined) return;
    if (this.root.contains(document.activeElement)) this.focus(nearest);
    this.setCursor(nearest);
  }

  // A stroke through a line of blocks, from the middle of the first to the middle of the last.
  strokeThrough(ends) {
    const across = Math.sqrt(this.game.blocks);
    const [left, top, size] = this.parts.boxes[0];
    const middle = (place) => ((place + 0.5) * size * this.game.side) / across;
    const points = ends.map((at) => [left + middle(at % across), top + middle(Math.floor(at / across))]);
    return `<polyline class="winning-line" points="${points.join(" ")}"/>`;
  }

  // Outlines the cell that was chosen wrongly, until the next `draw`.
  markWrong(wrong) {
    this.buttons.forEach((button, cell) => button.classList.toggle("wrong", cell === wrong));
  }

  draw({ owners, blockOwners, winningLines, playable, last, hint, caption }) {
    const { parts, game } = this;
    const shown = [
      ...blockOwners.map((owner, block) => parts.blocks[block][owner]),
      parts.last[last],
      ...playable.map((cell) => parts.playable[cell]),
      ...owners.map((owner, cell) => parts.pieces[cell][owner]),
    ];
    const before = parts.blank.map(() => "");
    for (const [index, shapes] of shown.filter(Boolean)) before[index] += shapes;
    this.picture.innerHTML = parts.blank.map((shape, index) => before[index] + shape).join("");
    this.picture.querySelector("text:last-of-type").textContent = caption;
    this.overlay.innerHTML = winningLines.map((ends) => this.strokeThrough(ends)).join("");
    this.markWrong(null);
    this.buttons.forEach((button, cell) => {
      const content = game.sideNames[owners[cell]] ?? "empty";
      button.setAttribute("aria-label", `${game.moveNames[cell]}, ${content}`);
      button.setAttribute("aria-disabled", !playable.includes(cell));
      button.classList.toggle("hint", cell === hint);
    });
  }
}
