// A person's game against the worker. The game is its list of moves; the worker says what follows.

const HINT = { level: { simulations: null }, seconds: 0.5 };
const FIRST_VISIT = { moves: [], seat: 0, level: 1, earlier: null };
const LONGEST_NAME = 20; // characters; a longer one would push the buttons off a small screen

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { game } = data;
const letters = [...data.name];
const name =
  letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : data.name;
const saved = new SavedGame(data);
const board = new Board(element("board"), game, data.board, choose);
const workerScript = new Blob([data.worker], { type: "text/javascript" });
const worker = new Worker(URL.createObjectURL(workerScript));

// `level` is an index of `data.levels`, and `earlier` is the game that "New game" put away.
let { moves, seat, level, earlier } = saved.read() ?? FIRST_VISIT;
let position = null; // what the worker says of `moves`; null until it has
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

// `kind` is "alert", or "result" for the end of the game, which stays under its headline.
function say(text, kind = "") {
  element("headline").textContent = kind === "result" ? `${headline()} ` : "";
  element("news").textContent = text;
  element("message").className = kind;
}

function fail(reason) {
  say(`The player cannot run here. It needs a browser from 2023 or later. (${reason})`, "alert");
}

function headline() {
  if (position.winner === null) return "A draw.";
  return position.winner === seat ? "You win." : `${name} wins.`;
}

function news() {
  const last = moves.at(-1);
  const isTheirs = moves.length > 0 && moves.length % 2 === seat;
  const deed =
    last === game.pass ? "had no move, and had to pass" : `played ${game.moveNames[last]}`;
  const done = isTheirs ? `${name} ${deed}. ` : "";
  if (!isMyTurn()) return `${name} is thinking…`;
  if (mustPass()) return `${done}You have no move, and must pass.`;
  const wayBack = earlier && lastChoice() < 0 ? " Undo brings back the last game." : "";
  return `${done}Your move, as ${game.sideNames[seat]}.${wayBack}`;
}

function gameText() {
  const result = isOver() ? (["1-0", "0-1"][position.winner] ?? "1/2-1/2") : "*";
  const tags = [...data.pgnTags[seat], `[Result "${result}"]`];
  return `${tags.join("\n")}\n${[...moveText(game, moves), result].join(" ")}\n`;
}

function show(hint = null) {
  const playable = isMyTurn() && !mustPass() ? position.legal : [];
  const wasOnPass = document.activeElement === element("pass");
  const extras = { last: moves.at(-1), hint, caption: caption(game, position, moves.length) };
  board.draw({ ...position, playable, ...extras });
  board.moveCursorTo(hint === null ? playable : [hint]);
  element("pass").hidden = !mustPass();
  element("hint").hidden = mustPass();
  element("new-game").classList.toggle("next", isOver());
  if (mustPass() && board.root.contains(document.activeElement)) element("pass").focus();
  if (wasOnPass && !mustPass()) board.focus();
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  element("hint").setAttribute("aria-disabled", playable.length === 0);
  element("undo").setAttribute("aria-disabled", lastChoice() < 0 && !earlier);
  element("side").selectedIndex = seat;
  element("text").value = gameText();
  element("copied").textContent = "";
  if (isOver()) say(whyItEnded(game, position), "result");
  else say(news());
}

async function goTo(newMoves) {
  [moves, position] = [newMoves, null];
  saved.write({ moves, seat, level, earlier });
  say("");
  position = (await ask()).position;
  if (position === null) return goTo([]); // What was saved is no legal game.
  show();
  if (isOver() || isMyTurn()) return;
  const delay = new Promise((resume) => setTimeout(resume, shortestReply));
  const { id, move } = await ask({ level: data.levels[level], seconds: data.seconds });
  await delay;
  if (id === request.id) goTo([...moves, move]);
}

function choose(move) {
  if (position === null) return;
  if (isOver()) return say("The game is over. Press New game.", "result");
  if (!isMyTurn()) return say(`It is not your turn: ${name} is thinking…`);
  if (position.legal.includes(move)) return goTo([...moves, move]);
  board.markWrong(move);
  if (mustPass()) say("You have no move that turns a disc over. Press Pass.", "alert");
  else say(`${whyNotLegal(game, position, move, moves.at(-1))} Choose a dot.`, "alert");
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

function changeLevel() {
  level = element("level").selectedIndex;
  goTo(moves);
}

// A page that was not sent securely has no clipboard, and any page may be refused it.
async function copy() {
  try {
    await navigator.clipboard.writeText(element("text").value);
    element("copied").textContent = "The game is copied.";
  } catch {
    element("text").focus();
    element("text").select();
    element("copied").textContent =
      "This browser does not let the page copy. The text is selected: copy it, or press Save.";
  }
}

function save() {
  const href = `data:application/x-chess-pgn,${encodeURIComponent(element("text").value)}`;
  Object.assign(document.createElement("a"), { href, download: "game.pgn" }).click();
}

document.body.className = game.pieces;
const order = ["first", "second"];
element("side").append(...game.sideNames.map((side, at) => new Option(`${side}, ${order[at]}`)));
element("level").append(...data.levels.map((each, at) => new Option(`${at + 1}. ${each.name}`)));
element("level").selectedIndex = level;
element("level").onchange = changeLevel;
element("side").selectedIndex = seat;
element("side").onchange = element("new-game").onclick = newGame;
element("pass").onclick = () => choose(game.pass);
for (const action of [hint, undo, copy, save]) element(action.name).onclick = action;
// A held Enter would press one cell after another, since the focus moves on to the next legal one.
document.onkeydown = (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
};

worker.onerror = (event) => fail(event.message);
worker.onmessage = ({ data: answer }) => {
  if (answer.error) fail(answer.error);
  else if (answer.id === request.id) request.onAnswer(answer);
};
worker.postMessage({ wasm: data.wasm, game });
goTo(moves);
