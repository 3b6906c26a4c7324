// Answers the tests' questions about an exported bot, which it uses as a game of one's own would.
//
// Each line of input is a number, a count of moves, and the moves that lead to a position. Each
// line of output is numbers.

#define ZERO_NO_MAIN
#include "bot.cpp"

#include <cstring>

using namespace zero;
Search search;

long perft(const State& state, int depth) {
  if (depth == 0) return 1;
  Moves moves = legal_moves(state);
  long leaves = 0;
  for (int i = 0; i < moves.count; i++) leaves += perft(play(state, moves.list[i]), depth - 1);
  return leaves;
}

void print_rules(const State& state) {
  printf("%d %d ", is_over(state), is_over(state) ? result(state) : 0);
  for (int move = 0; move < ACTIONS; move++) printf("%d ", legal_moves(state).has(move));
  for (int cell = 0; cell < SIDE * SIDE; cell++) printf("%d ", owner(state, cell));
}

#ifdef BUILT_IN
void print_inputs(const State& state) {
  Features features = find_features(state);
  for (int i = 0; i < INPUTS - 1; i++) printf("%llu ", features.inputs.words[i / 64] >> i % 64 & 1);
  Moves moves = legal_moves(state);
  for (int move = 0; move < ACTIONS; move++)
    printf("%d ", moves.has(move) ? move_kind(state, features, move, play(state, move)) : 1024);
}
#else
void print_inputs(const State&) {}
#endif

// The move, and then each action's visits, score and prior.
void print_search(const State& state, int simulations) {
  search.start(state);
  for (int i = 0; i <= simulations; i++) search.simulate();
  printf("%d ", search.best_move());
  for (int move = 0; move < ACTIONS; move++) {
    Node node = search.find_child(move) ? *search.find_child(move) : Node{};
    printf("%d %.9f %.9f ", node.visits, Search::score(node), node.prior);
  }
}

// Searches, and moves on. Prints that move's visits, the new root's, and then the nodes in use.
void print_reuse(const State& state, int simulations) {
  search.start(state);
  for (int i = 0; i <= simulations; i++) search.simulate();
  int visits = search.find_child(search.best_move())->visits, used = search.used;
  search.advance(search.best_move());
  search.free_old_nodes();
  printf("%d %d %d %d ", visits, search.nodes[search.root].visits, used, search.used);
  for (int i = visits; i <= simulations; i++) search.simulate();
  for (int move = 0; move < ACTIONS; move++)
    printf("%d ", search.find_child(move) ? search.find_child(move)->visits : 0);
}

int main(int, char** arguments) {
  load_tables();
  auto is_asked = [&](const char* name) { return !strcmp(arguments[1], name); };
  for (int number, count, move; scanf("%d %d", &number, &count) == 2; puts("")) {
    State state = start_state();
    while (count-- && scanf("%d", &move) == 1) state = play(state, move);
    if (is_asked("perft")) printf("%ld", perft(state, number));
    if (is_asked("rules")) print_rules(state);
    if (is_asked("inputs")) print_inputs(state);
    if (is_asked("search")) print_search(state, number);
    if (is_asked("reuse")) print_reuse(state, number);
  }
}
