import ast

from support import ROOT

# A module may import from its own layer and from those above it here. The longest prefix decides.
LAYERS = [
    ["uttt_env.errors", "uttt_env.files", "uttt_env.threads"],
    ["uttt_env.kernels"],
    ["uttt_env.render"],
    ["uttt_env.games"],
    ["uttt_env.agents"],
    ["uttt_env.envs"],
    ["uttt_env"],
    ["baselines.progress"],
    ["baselines.games"],
    ["baselines.search"],
    ["baselines.network"],
    ["baselines.models", "baselines.engines"],
    ["baselines.agents"],
    ["baselines.reports"],
    ["baselines.arena"],
    ["baselines.ratings"],
    ["baselines.analysis"],
    ["baselines.sb3", "baselines.play"],
    ["baselines.learn", "baselines.export"],
    ["baselines.notebook"],
    ["baselines"],
    ["baselines.cli"],
]


def layer_of(module):
    ranks = {prefix: rank for rank, layer in enumerate(LAYERS) for prefix in layer}
    return ranks[max((p for p in ranks if f"{module}.".startswith(f"{p}.")), key=len)]


def test_imports_run_one_way():
    wrong = []
    for path in [*(ROOT / "uttt_env").rglob("*.py"), *(ROOT / "baselines").rglob("*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith(("uttt_env", "baselines")) and layer_of(name) > layer_of(
                        module
                    ):
                        wrong.append(f"{module} imports {name}")
    assert wrong == []
