// ---- A move by the clock.

// Searches for so long, and returns one of the offered moves. If none of them is legal by the rules
// above, the game has other rules, and the first will have to do.
inline int think(Search& search, const Moves& offered, double seconds) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point began = Clock::now();
  search.free_old_nodes();
  int choices = search.allow_only(offered);
  if (choices == 0) return offered.list[0];
  for (int count = 1; choices > 1 && search.simulate(); count++) {
    bool looks_at_clock = count % 16 == 0;
    if (looks_at_clock && std::chrono::duration<double>(Clock::now() - began).count() > seconds)
      break;
  }
  return search.best_move();
}
