"""Beyond the paper's grid: time per weight and step, and memory, as networks and populations grow."""

import tracemalloc

from bench import trials
from broodswarm.core.networks.layered import LayeredNetwork
from broodswarm.core.protocols import Budget

CASES = [((9, 9), Budget(50, 300)), ((16, 16), Budget(50, 100)), ((9, 9), Budget(500, 100))]


def bytes_per_gene(name: str, shape: trials.Shape, population: int) -> float:
    """A trial's peak memory, over population × weights."""
    tracemalloc.start()
    trials.run(name, shape, Budget(population, 3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / population / LayeredNetwork(*shape).size


def main() -> None:
    print(f"{'network':>13}{'population':>12}{'ps per weight and step':>24}  × 9x9  bytes per gene")
    for name in trials.ALGORITHMS:
        times = [trials.cost(name, shape, budget) / trials.multiply_adds(shape) for shape, budget in CASES]
        for (shape, budget), time in zip(CASES, times, strict=True):
            memory = bytes_per_gene(name, shape, budget.population)
            case = f"{name:5}{f'{shape[0]}x{shape[1]}':>8}{budget.population:12}"
            print(f"{case}{time * 1e6:24.1f}{time / times[0]:7.2f}{memory:16.1f}")
