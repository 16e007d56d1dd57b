"""Print the named topics, or all of them, as Markdown tables."""

import importlib
import pkgutil
import sys

from benchmarks.harness import HERE, Row

HEADER = ["Workload", "Seconds", "Peak MB", "Peer", "Its seconds", "Ratio", "Target", "Note"]


def cells(row: Row) -> list[str]:
    theirs = ratio = target = ""
    if row.peer:
        times = row.peer.seconds / row.ours.seconds
        theirs, ratio = f"{row.peer.seconds:.3g}", f"{times:,.1f}x"
        if row.target:
            target = f"{row.target:,g}x, {'met' if times >= row.target else 'missed'}"
    ours = [f"{row.ours.seconds:.3g}", f"{row.ours.peak_mb:.0f}"]
    return [row.workload, *ours, row.peer_name, theirs, ratio, target, row.note]


def show(line: list[str]) -> None:
    print("|", " | ".join(line), "|", flush=True)


if __name__ == "__main__":
    topics = [module.name for module in pkgutil.iter_modules([str(HERE / "topics")])]
    if unknown := set(sys.argv[1:]) - set(topics):
        sys.exit(f"unknown topic {', '.join(unknown)}; choose from {', '.join(topics)}")
    for topic in sys.argv[1:] or topics:
        print(f"\n## {topic}\n")
        show(HEADER)
        show(["---"] * len(HEADER))
        for row in importlib.import_module(f"benchmarks.topics.{topic}").rows():
            show(cells(row))
