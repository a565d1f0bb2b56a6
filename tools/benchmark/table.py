"""One row of results, and the Markdown table."""

from dataclasses import dataclass

from benchmark.measure import Cost

HEADER = (
    "| Work | Time | Peak memory | Against | Its time | Its memory | Result | Goal | Met |\n"
    "|---|--:|--:|---|--:|--:|---|---|---|"
)
# How many times as long ten times the input may take.
TENFOLD_SLACK = 13


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost | None
    result: str
    goal: str
    # None when it cannot be told, as when the peer is absent.
    met: bool | None
    against: str = "-"
    theirs: Cost | None = None

    def markdown(self) -> str:
        met = {True: "yes", False: "**no**", None: "-"}[self.met]
        cells = [self.work, *columns(self.ours), self.against, *columns(self.theirs), self.result, self.goal, met]
        return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Goal:
    """How many times faster than the peer, and in how many times less memory."""

    faster: float
    leaner: float = 0

    def __str__(self) -> str:
        speed = "no slower" if self.faster == 1 else f"{self.faster:g}x faster"
        return f"{speed}, 1/{self.leaner:g} of the memory" if self.leaner else speed


def against_peer(work: str, ours: Cost, peer: str, theirs: Cost | None, goal: Goal) -> Row:
    if theirs is None:
        return Row(work, ours, "the peer is absent", str(goal), None, peer)
    faster = theirs.seconds / ours.seconds
    leaner = theirs.peak_bytes / ours.peak_bytes if theirs.peak_bytes and ours.peak_bytes else 0
    result = f"{faster:.1f}x faster" if faster >= 1 else f"{1 / faster:.1f}x slower"
    if leaner:
        result += f", 1/{leaner:.1f} of the memory" if leaner >= 1 else f", {1 / leaner:.1f}x the memory"
    return Row(work, ours, result, str(goal), faster >= goal.faster and leaner >= goal.leaner, peer, theirs)


def within_multiple(work: str, ours: Cost, reference: str, theirs: Cost, at_most: float) -> Row:
    ratio = ours.seconds / theirs.seconds
    return Row(work, ours, f"{ratio:.1f}x the time", f"at most {at_most:g}x", ratio <= at_most, reference, theirs)


def columns(cost: Cost | None) -> tuple[str, str]:
    if cost is None:
        return "-", "-"
    return duration(cost.seconds), "-" if cost.peak_bytes is None else f"{cost.peak_bytes / 2**20:,.0f} MiB"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def count(number: int) -> str:
    """`1M`, `100k`"""
    if number < 1000:
        return str(number)
    return f"{number / 1e6:g}M" if number >= 1_000_000 else f"{number / 1e3:g}k"
