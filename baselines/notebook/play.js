function button(label, onClick) {
  const element = document.createElement("button");
  element.textContent = label;
  element.addEventListener("click", onClick);
  return element;
}

function render({ model, el }) {
  el.innerHTML = `<div class="uttt-widget"><div class="uttt-board"></div>
    <div class="uttt-row uttt-controls"></div><div role="status"></div></div>`;
  const board = el.querySelector(".uttt-board");
  const controls = el.querySelector(".uttt-controls");

  function draw() {
    board.innerHTML = model.get("picture");
    controls.replaceChildren(
      button("Undo", () => model.send({ do: "undo" })),
      button("Hint", () => model.send({ do: "hint" })),
      button("New game", () => model.send({ do: "restart" })),
    );
    for (const { action, name, box } of model.get("targets")) {
      const target = button(box ? "" : "Pass", () => model.send({ do: "play", action }));
      target.setAttribute("aria-label", name);
      if (box) {
        const [left, top, size] = box.map((pixels) => `${pixels}px`);
        Object.assign(target.style, { left, top, width: size, height: size });
      }
      (box ? board : controls).append(target);
    }
    el.querySelector("[role=status]").textContent = model.get("message");
  }

  for (const name of ["picture", "targets", "message"]) model.on(`change:${name}`, draw);
  draw();
}

export default { render };
