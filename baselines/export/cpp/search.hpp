// ---- The search: PUCT, with proven results backed up exactly.
//
// It takes any `Network` with `look_at`, `logit` and `value`, beside an `is_lost_at_once`.

// A node's results are those of the player who moved into it. A proof is that result plus DRAW.
enum Proof { UNPROVEN, LOSS, DRAW, WIN };
const float HOPELESS = -1e6;  // the value of a proven loss
const int MOST_KEPT = NODES / 8;

struct Node {
  double total;  // the sum of rewards, each from 0 to 1
  int visits;
  int first;  // the first child; its siblings follow it
  float prior;
  float value, weight;  // Its score is value + weight * EXPLORATION * sqrt(the parent's visits).
  unsigned char move, children, proof;
};

// It is large and must start as zeros, so make it static, or with `new Search()`.
struct Search {
  Network network;
  State position;  // at the root
  int root, used;
  Node nodes[NODES];
  Node kept[MOST_KEPT];  // scratch, for `free_old_nodes`

  // Starts an empty tree.
  void start(const State& state) {
    position = state;
    nodes[root = 0] = {};
    used = 1;
  }

  // Plays a move of either side, and keeps what was found below it.
  void advance(int move) {
    Node* child = find_child(move);
    position = play(position, move);
    if (child && child->children) root = child - nodes;
    else start(position);
  }

  Node* find_child(int move) {
    Node* children = nodes + nodes[root].first;
    for (int i = 0; i < nodes[root].children; i++)
      if (children[i].move == move) return children + i;
    return nullptr;
  }

  // Frees the nodes that the game has left behind. The rest are copied a level at a time, and
  // only up to a limit, so that the pause is short.
  void free_old_nodes() {
    kept[0] = nodes[root];
    used = 1;
    for (int index = 0; index < used; index++) {
      Node& node = kept[index];
      if (used + node.children > MOST_KEPT) node.children = 0;
      for (int i = 0; i < node.children; i++) kept[used + i] = nodes[node.first + i];
      node.first = used;
      used += node.children;
    }
    __builtin_memcpy(nodes, kept, used * sizeof(Node));
    root = 0;
  }

  // Drops the root's other moves, and returns how many are left.
  int allow_only(const Moves& allowed) {
    Node& parent = nodes[root];
    if (parent.children == 0) simulate();
    int count = 0;
    for (int child = parent.first; child < parent.first + parent.children; child++)
      if (allowed.has(nodes[child].move)) nodes[parent.first + count++] = nodes[child];
    parent.children = count;
    parent.proof = proof_from_children(parent);
    return count;
  }

  // Runs one simulation. Returns false once the result is proven, or the tree is full.
  bool simulate() {
    if (nodes[root].proof || used + ACTIONS > NODES) return false;
    Node* path[MAX_PLIES + 1];
    Node* node = path[0] = nodes + root;
    State state = position;
    int depth = 0;
    while (node->children && !node->proof) {
      node = path[++depth] = select_child(*node);
      state = play(state, node->move);
    }
    float value = 0;
    if (is_over(state)) node->proof = DRAW - result(state);
    else if (!node->proof) value = expand(*node, state);
    back_up(path, depth, node->proof ? node->proof - DRAW : -value);
    return true;
  }

  // A proven win, or else the most visited move that is not a proven loss. It needs a simulation.
  int best_move() {
    Node* children = nodes + nodes[root].first;
    Node* best = children;
    for (int i = 1; i < nodes[root].children; i++)
      if (is_better(children[i], *best)) best = children + i;
    return best->move;
  }

  // The expected score of the player who moves into a node, from 0 to 1.
  static double score(const Node& node) {
    return node.proof ? (node.proof - LOSS) / 2.0 : node.visits ? node.total / node.visits : 0;
  }

 private:
  static int certainty(const Node& node) { return (node.proof == WIN) - (node.proof == LOSS); }

  static bool is_better(const Node& a, const Node& b) {
    if (certainty(a) != certainty(b)) return certainty(a) > certainty(b);
    if (a.visits != b.visits) return a.visits > b.visits;
    return a.total != b.total ? a.total > b.total : a.prior > b.prior;
  }

  ZERO_INLINE Node* select_child(const Node& parent) {
    float factor = EXPLORATION * __builtin_sqrtf(parent.visits), top = 2 * HOPELESS;
    Node* children = nodes + parent.first;
    int best = 0;
    for (int i = 0; i < parent.children; i++) {
      float score = children[i].value + children[i].weight * factor;
      best = score > top ? i : best;
      top = score > top ? score : top;
    }
    return children + best;
  }

  // Gives a leaf its children, and returns its value for the player to move.
  float expand(Node& parent, const State& state) {
    network.look_at(state);
    float value = network.value(), top = HOPELESS, total = 0;
    Moves moves = legal_moves(state);
    Node* children = nodes + used;
    parent.first = used;
    parent.children = moves.count;
    used += moves.count;
    for (int i = 0; i < moves.count; i++) {
      Node& child = children[i] = {};
      State after = play(state, child.move = moves.list[i]);
      child.prior = network.logit(state, child.move, after);
      child.value = 0.5 + value / 2.0 - FIRST_PLAY_REDUCTION;
      top = child.prior > top ? child.prior : top;
      if (is_lost_at_once(after)) child.proof = WIN, parent.proof = LOSS;
    }
    for (int i = 0; i < moves.count; i++)
      total += children[i].prior = exponential((children[i].prior - top) * PRIOR_EXPONENT);
    for (int i = 0; i < moves.count; i++) children[i].weight = children[i].prior /= total;
    return value;
  }

  // One winning reply proves a loss. Otherwise every reply must be proven.
  int proof_from_children(const Node& parent) {
    int best = LOSS;
    bool is_open = false;
    for (int child = parent.first; child < parent.first + parent.children; child++) {
      best = nodes[child].proof > best ? nodes[child].proof : best;
      is_open |= nodes[child].proof == UNPROVEN;
    }
    return is_open && best != WIN ? UNPROVEN : 2 * DRAW - best;
  }

  // `outcome` is from -1 to 1, for the player who moved into the leaf.
  ZERO_INLINE void back_up(Node** path, int depth, double outcome) {
    for (int ply = depth; ply >= 0; ply--, outcome = -outcome) {
      Node& node = *path[ply];
      node.total += 0.5 + outcome / 2;
      float visits = ++node.visits;
      node.value = float(node.total) / visits;
      node.weight = node.prior / (visits + 1);
      if (ply < depth && path[ply + 1]->proof) node.proof = proof_from_children(node);
      if (node.proof == LOSS) node.value = HOPELESS;
      if (node.proof == DRAW) node.value = 0.5;
    }
  }
};
