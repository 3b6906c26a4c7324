function render({ model, el }) {
  el.innerHTML = `<div class="uttt-widget"><div class="uttt-row uttt-pictures"></div>
    <div class="uttt-row"><button aria-label="back">&lt;</button>
    <input type="range" min="0" aria-label="move"><button aria-label="forward">&gt;</button>
    <span role="status"></span></div></div>`;
  const slider = el.querySelector("input");
  slider.max = model.get("last_ply");

  function go(ply) {
    model.set("ply", Math.min(Math.max(ply, 0), model.get("last_ply")));
    model.save_changes();
  }

  function draw() {
    slider.value = model.get("ply");
    el.querySelector(".uttt-pictures").innerHTML = model.get("picture") + model.get("graph");
    el.querySelector("[role=status]").textContent = `move ${slider.value} of ${slider.max}`;
  }

  const [back, forward] = el.querySelectorAll("button");
  back.addEventListener("click", () => go(model.get("ply") - 1));
  forward.addEventListener("click", () => go(model.get("ply") + 1));
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  for (const name of ["ply", "picture", "graph"]) model.on(`change:${name}`, draw);
  draw();
}

export default { render };
