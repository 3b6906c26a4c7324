"""What each `uttt` command in the docs must print, given its arguments."""

import re
from pathlib import Path

import baselines
import uttt_env
from uttt_env.agents.specs import registered_agents

BOARD = r"(?m)^ +a  b  c +d  e  f +g  h"
INTERVAL = r"[-+]?[\d,.]+%? to [-+]?[\d,.]+"


class Call:
    def __init__(self, words, printed):
        self.words, self.printed = words, printed
        flags = (place for place, word in enumerate(words) if word.startswith("--"))
        self.arguments = words[1 : next(flags, None)]

    def option(self, flag, default=None):
        return self.words[self.words.index(flag) + 1] if flag in self.words else default

    def find(self, pattern):
        found = re.search(pattern, self.printed)
        assert found, f"uttt {' '.join(self.words)} did not print {pattern}:\n{self.printed}"
        return found

    def names(self, specs):
        for spec in specs:  # A long spec may be printed with its options in another order.
            self.find(re.escape(re.split("[, ]", spec)[0]))


def match(call):
    call.names(Path(side).stem if side.endswith(".py") else side for side in call.arguments)
    wins, draws, losses = (
        int(count.replace(",", ""))
        for count in call.find(r"in all +([\d,]+) +([\d,]+) +([\d,]+)").groups()
    )
    games = wins + draws + losses
    if "--sprt" in call.words:
        call.find("H[01]")
    else:
        assert games == int(call.option("--games", 200))
    call.find(rf"score a game +{(wins + draws / 2) / games:.3f} .*\n.*{INTERVAL}")


def rate(call):
    numbers = call.find(r"(-?[\d,]+) Elo \((-?[\d,]+) to (-?[\d,]+)\)").groups()
    elo, low, high = (int(number.replace(",", "")) for number in numbers)
    assert low < elo < high


def ladder(call):
    call.find(r"mcts:1000 +1,?000")
    call.names(["random", "zero:16384"])


def tournament(call):
    for player in call.arguments:
        if player.endswith("/"):
            call.names(file.stem for file in Path(player).glob("*.py"))
        else:
            call.names([player.partition("=")[0]])
    call.find(INTERVAL)


def standings(call):
    call.find(rf"(?m)^1\. \S+ .*({INTERVAL}|or more)")
    call.find("Moving first")


def compare(call):
    for recipe in {re.split("[@=]", run)[0].split("/")[-1] for run in call.arguments}:
        call.find(rf"(?m)^{re.escape(recipe)} .*({INTERVAL}|\d or less| any)")


def endgames(call):
    call.names(call.arguments)
    call.find(rf"(?s){call.option('--positions', 200)} .*{INTERVAL}")


def diagnose(call):
    call.find(INTERVAL)
    call.find(BOARD)


def exploit(call):
    call.names(call.arguments)
    call.find(r"(exploiter|best response) scores [01]\.\d+")


def play(call):
    call.names(call.arguments)
    call.find(rf"{BOARD}(.|\n)*Your move")


def replay(call):
    if "--gif" not in call.words:
        call.find(rf"{BOARD}(.|\n)*(wins|Draw)")


def analyze(call):
    call.find(BOARD)
    call.find(r"(?m)^move .*\n.*[a-i][1-9] .*\d")


def agents(call):
    for name in registered_agents():
        call.find(rf"(?m)^{name}\b")


def convert(call):
    source, target = call.arguments
    count = len(list(uttt_env.read_games(source)))
    call.find(rf"Wrote {count} \w+ to {re.escape(target)}")
    assert len(list(uttt_env.read_games(target))) == count


def export(call):
    path = Path(call.arguments[1])
    call.find(rf"Wrote {re.escape(str(path))}: a (bot|page) .* plays {call.option('--game', '')}")
    assert ("<!doctype html>" if path.suffix == ".html" else "int main") in path.read_text("utf-8")


def dataset(call):
    folder = call.find("Data set: (.*)")[1]
    assert len(baselines.load_dataset(folder)["actions"])


def train(call):
    if call.arguments[0] == "imitate":
        call.find(rf"(?s)[\d.]+% .*{INTERVAL}.*Elo")
    else:
        spec = call.find("Its spec is (.*)")[1]
        assert call.option("--out") in spec
        uttt_env.make_agent(spec).act(uttt_env.position(call.option("--game", "uttt")))


CHECKS = {
    check.__name__: check
    for check in (
        *(match, rate, ladder, tournament, standings, compare, endgames, diagnose, exploit),
        *(play, replay, analyze, agents, convert, export, dataset, train),
    )
}


def check_printed(words, printed):
    """`words` are what follows `uttt`. Any file that they ask for must have been written too."""
    call = Call(words, printed)
    CHECKS[words[0]](call)
    for flag in ("--out", "--export", "--gif", "--regenerate"):
        if name := call.option(flag):
            assert Path(name).stat().st_size, name
