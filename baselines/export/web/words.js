// What the page says of a position, which is as the worker describes it.

const BLOCK_NAMES = [
  ...["top left", "top middle", "top right"],
  ...["middle left", "centre", "middle right"],
  ...["bottom left", "bottom middle", "bottom right"],
];

// What decides the game: its name, and how many each side has.
function tally(game, position) {
  const [owners, unit] =
    game.blocks > 1 ? [position.blockOwners, "boards"] : [position.owners, "discs"];
  const counts = [0, 1].map((player) => owners.filter((owner) => owner === player).length);
  return { unit, counts };
}

// A finished game has no count here, since the side with fewer boards may have won it.
function caption(game, position, plies) {
  if (position.legal.length === 0) return `The game ended with move ${plies}`;
  const { unit, counts } = tally(game, position);
  const sides = game.sideNames.map((side, player) => `${side} ${counts[player]}`);
  return `Move ${plies + 1} · ${unit}: ${sides.join(", ")}`;
}

function whyItEnded(game, position) {
  const { winner, winningLines } = position;
  const { unit, counts } = tally(game, position);
  if (winningLines.length) return `${game.sideNames[winner]} has three boards in a row.`;
  if (winner !== null) {
    return `${game.sideNames[winner]} has more ${unit}: ${counts[winner]} to ${counts[1 - winner]}.`;
  }
  if (game.blocks > 1) return "Neither side has three boards in a row.";
  return `Each side has ${counts[0]} ${unit}.`;
}

function blockOf(game, cell) {
  const across = Math.sqrt(game.blocks);
  const along = (at) => Math.floor((at * across) / game.side);
  return along(Math.floor(cell / game.side)) * across + along(cell % game.side);
}

// Why the player to move, who has a move, may not play in a cell. `last` is the move before.
function whyNotLegal(game, position, cell, last) {
  const cellName = game.moveNames[cell];
  if (position.owners[cell] >= 0) return `${cellName} is taken.`;
  if (game.pieces === "discs") return `A disc on ${cellName} would turn no disc over.`;
  const winner = game.sideNames[position.blockOwners[blockOf(game, cell)]];
  if (winner) return `${cellName} is in a board that ${winner} has won.`;
  const forced = BLOCK_NAMES[blockOf(game, position.legal[0])];
  return `The last move, ${game.moveNames[last]}, sends you to the ${forced} board.`;
}

// The moves as PGN. Each has a number of its own, a pass too, as in `uttt analyze`. Other programs
// expect no passes, so one is a comment; but at the very end, no later move would imply it.
function moveText(game, moves) {
  return moves.map((move, ply) => {
    const text = `${ply + 1}. ${game.moveNames[move]}`;
    return move === game.pass && ply < moves.length - 1 ? `{${text}}` : text;
  });
}
