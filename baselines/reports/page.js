// Shows the line under each table that is too wide, also once a section opens or a phone turns.
const tableWatcher = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    target.nextElementSibling.hidden = target.scrollWidth <= target.clientWidth;
  }
});
for (const table of document.querySelectorAll(".table")) tableWatcher.observe(table);
