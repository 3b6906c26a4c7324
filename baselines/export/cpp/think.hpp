// ---- A move by the clock.

// Searches for at most so long, and returns one of the offered moves. If none of them is legal by
// the rules above, the game has other rules, and the first will have to do.
inline int think(Search& search, const Moves& offered, double seconds) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point began = Clock::now();
  auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - began).count(); };
  search.free_old_nodes();
  double spent = elapsed(), slowest = 0;
  int choices = search.allow_only(offered);
  if (choices == 0) return offered.list[0];
  // It starts another lap of simulations only if the slowest so far would end in time.
  for (int count = 0; choices > 1 && search.nodes[search.root].visits <= SIMULATIONS; count++) {
    if (count % LAP == 0) {
      double lap = elapsed() - spent;
      spent += lap;
      slowest = lap > slowest ? lap : slowest;
      if (spent + slowest > seconds) break;
    }
    if (!search.simulate()) break;
  }
  return search.best_move();
}
