function render({ model, el }) {
  const root = mountWidget(model, el, `<p class="uttt-stopped" role="alert" hidden>
    The kernel has stopped. You can still step through this game.</p><div></div>`);
  const notice = root.querySelector(".uttt-stopped");
  function onMove(ply) {
    if (!notice.hidden) return;
    model.set("ply", ply);
    model.save_changes();
  }
  const options = { ply: model.get("ply"), onMove };
  const show = mountViewer(root.lastElementChild, model.get("games"), options);
  model.on("change:ply", () => show(model.get("ply")));
  watchKernel(model, (isLive) => (notice.hidden = isLive));
}

export default { render };
