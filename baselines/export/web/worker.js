// The player, off the page's thread. Only it knows the rules, through the WebAssembly module.
//
// The first message is {wasm, game}. Each later one is {id, moves}, and replaces any that is still
// under way. It is answered with {id, position}; or, if it also has {level, seconds}, with
// {id, move, simulations} once that level has chosen. After an illegal move, the position is null.

const SLICE = 20; // milliseconds of thought between looks at new messages
const OPENING_PLIES = 6; // So early, a search may play any move that it liked nearly as much.
const NEARLY = 0.75;

let game, loading, latest;

const range = (count) => [...Array(count).keys()];

async function load(wasm) {
  const bytes = Uint8Array.from(atob(wasm), (character) => character.charCodeAt(0));
  const engine = (await WebAssembly.instantiate(bytes)).instance.exports;
  engine.load();
  return engine;
}

// Lets waiting messages in. A timer would do, but browsers slow those down.
function pause() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resume) => {
    port1.onmessage = resume;
    port2.postMessage(null);
  }).then(() => port1.close());
}

// One of the moves, with a chance in proportion to its weight.
function draw(moves, weightOf) {
  let left = Math.random() * moves.reduce((sum, move) => sum + weightOf(move), 0);
  return moves.find((move) => (left -= weightOf(move)) < 0) ?? moves[0];
}

function choose(engine, legal, level, plies) {
  const { temperature } = level;
  if (temperature) return draw(legal, (move) => engine.prior(move) ** (1 / temperature));
  const best = engine.bestMove();
  if (plies >= OPENING_PLIES || engine.isProven() || !engine.visits(best)) return best;
  return draw(legal, (move) => Number(engine.visits(move) >= NEARLY * engine.visits(best)));
}

async function think(engine, legal, { id, moves, level, seconds }) {
  const began = performance.now();
  const deadline = began + 1000 * seconds;
  const budget = 1 + (legal.length === 1 ? 0 : (level.simulations ?? Infinity));
  let [simulations, pauseAt] = [0, performance.now() + SLICE];
  while (simulations < budget) {
    // About a millisecond's worth at once, so that a slow network misses no deadline or message.
    const pace = Math.ceil((simulations + 1) / (performance.now() - began + 1));
    const done = engine.simulate(Math.min(budget - simulations, pace, 128));
    simulations += done;
    if (!done || performance.now() > deadline) break;
    if (performance.now() < pauseAt) continue;
    await pause();
    if (id !== latest) return;
    pauseAt = performance.now() + SLICE;
  }
  const move = choose(engine, legal, level, moves.length);
  postMessage({ id, move, simulations });
}

// The first and last block of each row, column or diagonal of blocks that a player holds.
function linesOf(player, blockOwners) {
  if (blockOwners.length === 1) return [];
  const across = Math.sqrt(blockOwners.length);
  const line = (first, step) => range(across).map((place) => first + place * step);
  const lines = range(across).flatMap((place) => [line(place * across, 1), line(place, across)]);
  return [...lines, line(0, across + 1), line(across - 1, across - 1)]
    .filter((blocks) => blocks.every((block) => blockOwners[block] === player))
    .map((blocks) => [blocks[0], blocks.at(-1)]);
}

function describe(engine, legal, mover) {
  const result = legal.length ? 0 : engine.result();
  const winner = result ? (result > 0 ? mover : 1 - mover) : null;
  const owners = range(game.side ** 2).map(engine.owner);
  const blockOwners = range(game.blocks).map(engine.blockOwner);
  return { legal, owners, blockOwners, winner, winningLines: linesOf(winner, blockOwners) };
}

async function answer(request) {
  latest = request.id;
  const engine = await loading;
  if (request.id !== latest) return;
  engine.restart();
  for (const move of request.moves) {
    if (!engine.isLegal(move)) return postMessage({ id: request.id, position: null });
    engine.play(move);
  }
  const legal = range(game.moveNames.length).filter(engine.isLegal);
  if (request.level) return think(engine, legal, request);
  postMessage({ id: request.id, position: describe(engine, legal, request.moves.length % 2) });
}

onmessage = ({ data }) => {
  if (data.wasm) [game, loading] = [data.game, load(data.wasm)];
  else answer(data).catch((error) => postMessage({ error: String(error) }));
};
