// Keeps the game through a reload, Back, or a later visit.
//
// The tab's history holds it, so that two tabs each keep their own. `localStorage` holds it too,
// for a new tab. A browser may refuse either, and anything may have been written there.

const SAVED_VERSION = 1;

// What `action` returns, or nothing if it fails.
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

class SavedGame {
  constructor({ game, levels, pgnTags }) {
    Object.assign(this, { moveCount: game.moveNames.length, levelCount: levels.length });
    // All the pages on a disk or a site may share one storage, and a page may be written anew with
    // other rules. The tags name the rules and the player.
    this.page = ["uttt-env", location.pathname, ...pgnTags[0]].join(" ");
  }

  write({ moves, seat, level, earlier }) {
    const state = { version: SAVED_VERSION, page: this.page, moves, seat, level, earlier };
    attempt(() => history.replaceState(state, ""));
    attempt(() => localStorage.setItem(this.page, JSON.stringify(state)));
  }

  // What was last written, if anything. Only the worker can tell whether its moves are legal.
  read() {
    const stored = attempt(() => JSON.parse(localStorage.getItem(this.page)));
    return [history.state, stored].find((state) => this.isWellFormed(state));
  }

  isWellFormed(state) {
    const isIndex = (value, count) => Number.isInteger(value) && value >= 0 && value < count;
    const isGame = (kept) =>
      isIndex(kept?.seat, 2) &&
      Array.isArray(kept.moves) &&
      kept.moves.every((move) => isIndex(move, this.moveCount));
    return (
      state?.version === SAVED_VERSION &&
      state.page === this.page &&
      isIndex(state.level, this.levelCount) &&
      isGame(state) &&
      (state.earlier === null || isGame(state.earlier))
    );
  }
}
