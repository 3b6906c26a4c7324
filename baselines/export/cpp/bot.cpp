// ---- The bot. Define ZERO_NO_MAIN to leave it out.

#ifndef ZERO_NO_MAIN
zero::Search search;

int main() {
  using namespace zero;
  load_tables();
  search.start(start_state());
  Moves offered;
  for (int turn = 0; read_turn(search, offered, turn); turn++) {
    int kept = search.nodes[search.root].visits;
    int move = think(search, offered, turn ? SECONDS : FIRST_SECONDS);
    int simulations = search.nodes[search.root].visits - kept;
    if (Node* node = search.find_child(move))
      fprintf(stderr, "%d simulations, %d kept, score %.2f\n", simulations, kept,
              Search::score(*node));
    write_move(move);
    fflush(stdout);
    search.advance(move);
  }
}
#endif
