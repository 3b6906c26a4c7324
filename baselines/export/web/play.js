// A person's game against the worker. The game is its list of moves; the worker says what follows.

const HINT = { level: { simulations: null }, seconds: 0.5 };

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { game, name } = data;
const board = new Board(element("board"), game, data.board, choose);
const workerScript = new Blob([data.worker], { type: "text/javascript" });
const worker = new Worker(URL.createObjectURL(workerScript));

let [moves, seat] = [[], 0];
let position = null; // what the worker says of `moves`; null until it has
let earlier = null; // the game that "New game" put away
let shortestReply = 350; // milliseconds, so that one's own move can be seen before the answer
let request = { id: 0 };

const isOver = () => position.legal.length === 0;
const isMyTurn = () => position !== null && !isOver() && moves.length % 2 === seat;
const mustPass = () => isMyTurn() && position.legal[0] === game.pass;
const lastChoice = () => moves.findLastIndex((move, ply) => ply % 2 === seat && move !== game.pass);

// A request replaces the one before, which is then never answered.
function ask(fields = {}) {
  const id = request.id + 1;
  worker.postMessage({ id, moves, ...fields });
  return new Promise((onAnswer) => (request = { id, onAnswer }));
}

function say(text, isAlert = false) {
  element("message").textContent = text;
  element("message").classList.toggle("alert", isAlert);
}

function fail(reason) {
  say(`The player cannot run here. It needs a browser from 2023 or later. (${reason})`, true);
}

function tally() {
  const [owners, unit] =
    game.blocks > 1 ? [position.blockOwners, "Boards"] : [position.owners, "Discs"];
  const count = (player) => owners.filter((owner) => owner === player).length;
  return `${unit}: ${game.sideNames.map((side, player) => `${side} ${count(player)}`).join(", ")}`;
}

function news() {
  const last = moves.at(-1);
  const isTheirs = moves.length > 0 && moves.length % 2 === seat;
  const deed =
    last === game.pass ? "had no move, and had to pass" : `played ${game.moveNames[last]}`;
  const done = isTheirs ? `${name} ${deed}. ` : "";
  if (isOver()) {
    if (position.winner === null) return `${done}A draw.`;
    return done + (position.winner === seat ? "You win." : `${name} wins.`);
  }
  if (!isMyTurn()) return `${name} is thinking…`;
  if (mustPass()) return `${done}You have no move, and must pass.`;
  const wayBack = earlier && lastChoice() < 0 ? " Undo brings back the last game." : "";
  return `${done}Your move, as ${game.sideNames[seat]}.${wayBack}`;
}

// PGN leaves out passes, but for one at the very end, which no later move implies.
function gameText() {
  const result = isOver() ? (["1-0", "0-1"][position.winner] ?? "1/2-1/2") : "*";
  const kept = moves.filter((move, ply) => move !== game.pass || ply === moves.length - 1);
  const numbered = kept.map((move, at) => (at % 2 ? "" : `${at / 2 + 1}. `) + game.moveNames[move]);
  const tags = [...data.pgnTags[seat], `[Result "${result}"]`];
  return `${tags.join("\n")}\n${[...numbered, result].join(" ")}\n`;
}

function show(hint = null) {
  const playable = isMyTurn() && !mustPass() ? position.legal : [];
  const wasOnPass = document.activeElement === element("pass");
  board.draw({ ...position, playable, last: moves.at(-1), hint, caption: tally() });
  board.moveCursorTo(hint === null ? playable : [hint]);
  element("pass").hidden = !mustPass();
  if (mustPass() && board.root.contains(document.activeElement)) element("pass").focus();
  if (wasOnPass && !mustPass()) board.focus();
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  element("hint").setAttribute("aria-disabled", playable.length === 0);
  element("undo").setAttribute("aria-disabled", lastChoice() < 0 && !earlier);
  element("side").selectedIndex = seat;
  element("text").value = gameText();
  say(news());
}

async function goTo(newMoves) {
  [moves, position] = [newMoves, null];
  say("");
  position = (await ask()).position;
  show();
  if (isOver() || isMyTurn()) return;
  const level = data.levels[element("level").selectedIndex];
  const delay = new Promise((resume) => setTimeout(resume, shortestReply));
  const { id, move } = await ask({ level, seconds: data.seconds });
  await delay;
  if (id === request.id) goTo([...moves, move]);
}

function choose(move) {
  if (!isMyTurn()) return;
  if (position.legal.includes(move)) goTo([...moves, move]);
  else if (!mustPass()) say(`${game.moveNames[move]} is not legal. Choose a marked cell.`, true);
}

async function hint() {
  if (!isMyTurn() || mustPass()) return;
  say("Looking for a hint…");
  const { move } = await ask(HINT);
  show(move);
  say(`Hint: ${game.moveNames[move]}.`);
}

function undo() {
  if (lastChoice() >= 0) return goTo(moves.slice(0, lastChoice()));
  if (!earlier) return;
  const restored = earlier;
  [seat, earlier] = [restored.seat, null];
  goTo(restored.moves);
}

function newGame() {
  if (lastChoice() >= 0) earlier = { moves, seat };
  seat = element("side").selectedIndex;
  goTo([]);
}

function copy() {
  element("text").select();
  const onCopied = () => say("The game is copied.");
  navigator.clipboard?.writeText(element("text").value).then(onCopied, () => {});
}

function save() {
  const href = `data:application/x-chess-pgn,${encodeURIComponent(element("text").value)}`;
  Object.assign(document.createElement("a"), { href, download: "game.pgn" }).click();
}

const order = ["first", "second"];
element("side").append(...game.sideNames.map((side, at) => new Option(`${side}, ${order[at]}`)));
element("level").append(...data.levels.map((level, at) => new Option(`${at + 1}. ${level.name}`)));
element("level").selectedIndex = 1;
element("level").onchange = () => goTo(moves);
element("side").onchange = element("new-game").onclick = newGame;
element("pass").onclick = () => choose(game.pass);
for (const action of [hint, undo, copy, save]) element(action.name).onclick = action;

worker.onerror = (event) => fail(event.message);
worker.onmessage = ({ data: answer }) => {
  if (answer.error) fail(answer.error);
  else if (answer.id === request.id) request.onAnswer(answer);
};
worker.postMessage({ wasm: data.wasm, game });
goTo([]);
