// ---- What the page's worker calls. Every argument and result is a number.

#define EXPORT(name) extern "C" __attribute__((export_name(#name)))

using namespace zero;
Search search;

EXPORT(load) void wasm_load() { load_tables(); }
EXPORT(restart) void wasm_restart() { search.start(start_state()); }
EXPORT(play) void wasm_play(int move) { search.start(play(search.position, move)); }

EXPORT(owner) int wasm_owner(int cell) { return owner(search.position, cell); }
EXPORT(blockOwner) int wasm_block_owner(int block) { return block_owner(search.position, block); }
EXPORT(isLegal) int wasm_is_legal(int move) { return legal_moves(search.position).has(move); }
EXPORT(result) int wasm_result() { return result(search.position); }

// Returns how many it ran, which is fewer once there is nothing more to find.
EXPORT(simulate) int wasm_simulate(int count) {
  int done = 0;
  while (done < count && search.simulate()) done++;
  return done;
}

// These need a simulation first, and a legal move.
EXPORT(bestMove) int wasm_best_move() { return search.best_move(); }
EXPORT(value) double wasm_value() { return 1 - 2 * Search::score(search.nodes[search.root]); }
EXPORT(isProven) int wasm_is_proven() { return search.nodes[search.root].proof != UNPROVEN; }
EXPORT(visits) int wasm_visits(int move) { return search.find_child(move)->visits; }
EXPORT(prior) float wasm_prior(int move) { return search.find_child(move)->prior; }
EXPORT(score) double wasm_score(int move) { return Search::score(*search.find_child(move)); }
