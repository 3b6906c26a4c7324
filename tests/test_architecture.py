import ast
import functools
import graphlib

from support import ROOT

# A module may import from its own layer and from those above it here. The longest prefix decides.
LAYERS = [
    ["uttt_env.errors", "uttt_env.files", "uttt_env.threads", "uttt_env.settings"],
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
    ["baselines.reports", "baselines.storage"],
    ["baselines.contests"],
    ["baselines.evaluation"],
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


@functools.cache
def imports():
    """For each of our modules, the others that it imports anywhere, also just for type checking."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for package in ("uttt_env", "baselines")
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in names}
    return {module: imported & paths.keys() for module, imported in graph.items()}


def test_imports_run_one_way():
    wrong = [
        f"{module} imports {name}"
        for module, imported in imports().items()
        for name in imported
        if layer_of(name) > layer_of(module)
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    order = list(graphlib.TopologicalSorter(imports()).static_order())  # An error names the files.
    assert order.index("uttt_env.errors") < order.index("baselines.cli")
