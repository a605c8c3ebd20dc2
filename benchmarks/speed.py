"""Measure srmvec's speed beside its peers, as ratios in one run, and print Markdown tables.

A peer's time leaves out the scaling of the views, and ours includes it. Both may use every core.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from suite import eigensolvers
from suite.fits import BETA, TEXT, Fit, Source, ours, theirs
from suite.measure import in_fresh_process, machine, print_table

from srmvec.metrics import ari

Rows = Iterator[list[str]]

HDIGIT, REUTERS, HANDWRITTEN = "large/Hdigit.mat", "large/Reuters-18758.mat", "Handwritten.mat"
HEADER = ["work", "beside", "our s", "their s", "ratio", "our NMI", "their NMI", "peak GiB"]


def _name(source: Source) -> str:
    if source == TEXT:
        return "sparse text-like, n = 20,000, 5 views of 25,000 words, β on"
    return source.stem if isinstance(source, Path) else f"synthetic, n = {source:,}"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _fit_row(work: str, beside: str, our: Fit, their: Fit, *, as_cost: bool = False) -> list[str]:
    ratio = their.seconds / our.seconds
    verdict = f"{1 / ratio:.2f}× the time" if as_cost else f"{ratio:.2f}× as fast"
    times, scores = (our.seconds, their.seconds), (our.nmi, their.nmi)
    peaks = f"{our.peak:.2f} (theirs {their.peak:.2f})"
    return [work, beside, *map(_number, times), verdict, *map(_number, scores), peaks]


def _race_row(work: str, beside: str, race: eigensolvers.Race) -> list[str]:
    verdict = f"{race.theirs / race.ours:.2f}× as fast"
    times = f"{race.ours:.4f}", f"{race.theirs:.4f}"
    return [work, beside, *times, verdict, "", "", f"{race.peak:.2f} (both)"]


def _spectral(folder: Path) -> Rows:
    for path in (folder / HDIGIT, folder / REUTERS):
        fits = ours(path, True), theirs(path, "spectral")
        yield _fit_row(f"{path.stem}, told", "scikit-learn SpectralClustering", *fits)


def _coreg(folder: Path) -> Rows:
    path = folder / HANDWRITTEN
    yield _fit_row(f"{path.stem}, told", "mvlearn CoReg", ours(path, True), theirs(path, "coreg"))


def _untold(folder: Path) -> Rows:
    for path in (folder / HDIGIT, folder / REUTERS, folder / HANDWRITTEN):
        yield _fit_row(f"{path.stem}, untold", "told", ours(path), ours(path, True), as_cost=True)


def _graph(folder: Path) -> Rows:
    for path in (folder / HDIGIT, folder / HANDWRITTEN):
        for graph in ("auto", "subspaces"):
            fits = ours(path, graph=graph), ours(path, graph="neighbors")
            yield _fit_row(f"{path.stem}, graph={graph!r}", "neighbours", *fits, as_cost=True)


def _eigen(folder: Path) -> Rows:
    for path in (folder / HANDWRITTEN, folder / HDIGIT, folder / REUTERS):
        for solver in ("eigsh", "lobpcg"):
            race, missed = in_fresh_process(eigensolvers.beside_scipy, path, solver)
            beside = f"{solver}, whose eigenvalues are up to {max(missed, 0):.4f} higher"
            yield _race_row(f"48 eigenpairs, {path.stem}", beside, race)


def _neighbours(_: Path) -> Rows:
    fits = ours(100_000), theirs(100_000, "neighbours")
    yield _fit_row(f"{_name(100_000)}, untold", "scikit-learn kneighbors_graph, k = 15", *fits)


def _million(_: Path) -> Rows:
    fits = ours(1_000_000), ours(100_000)
    yield _fit_row(f"{_name(1_000_000)}, untold", "n = 100,000", *fits, as_cost=True)


def _text(_: Path) -> Rows:
    fit = ours(TEXT, beta=BETA)
    yield [_name(TEXT), "", _number(fit.seconds), "", "", _number(fit.nmi), "", f"{fit.peak:.2f}"]


def _interrupt() -> Rows:
    for source, options in ((1_000_000, {}), (TEXT, {"beta": BETA})):
        fit = ours(source, **options)
        yield [_name(source), _number(fit.wait), f"`{fit.waited_in}`"]


def _approximations(folder: Path) -> Rows:
    real = folder / HDIGIT, folder / REUTERS
    cases = [
        *((path, "max_landmarks", 2_000) for path in real),
        (50_000, "max_landmarks", 20_000),
        *((path, "max_sample", 2_000) for path in real),
    ]
    for source, option, limit in cases:
        fits = ours(source, **{option: limit}), ours(source, **{option: None})
        yield [
            f"{_name(source)}, untold",
            f"{option} = {limit:,}",
            " / ".join(f"{fit.seconds:.2f}" for fit in fits),
            " / ".join(_number(fit.nmi) for fit in fits),
            " / ".join(str(len(set(fit.labels))) for fit in fits),
            _number(ari(fits[0].labels, fits[1].labels)),
        ]


RATIOS = {
    "spectral": _spectral,
    "coreg": _coreg,
    "untold": _untold,
    "graph": _graph,
    "eigen": _eigen,
    "neighbours": _neighbours,
    "million": _million,
    "text": _text,
}


def main() -> None:
    """Run the parts that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {HANDWRITTEN}, {HDIGIT} and {REUTERS}")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*RATIOS, "interrupt", "approximations"],
        default=[*RATIOS, "interrupt"],
        help="the parts to run; by default, all but approximations",
    )
    args = parser.parse_args()
    if {"spectral", "coreg", "untold", "graph", "eigen", "approximations"} & set(args.only):
        for name in (HANDWRITTEN, HDIGIT, REUTERS):
            if not (args.folder / name).is_file():
                parser.error(f"{args.folder} has no {name}")

    if parts := [part for name, part in RATIOS.items() if name in args.only]:
        print_table(HEADER, (row for part in parts for row in part(args.folder)))
    if "interrupt" in args.only:
        print_table(["work", "longest wait for Ctrl-C, s", "which ended in"], _interrupt())
    if "approximations" in args.only:
        compared = [f"{what}, on / off" for what in ("seconds", "NMI", "clusters")]
        header = ["work", "approximation", *compared, "ARI between them"]
        print_table(header, _approximations(args.folder))
    print(machine())


if __name__ == "__main__":
    main()
