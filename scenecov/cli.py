"""The ``scenecov`` command: a thin layer on :class:`scenecov.Library`.

Results go to standard output, the rest to error.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

import scenecov
from scenecov.atomic import target_file
from scenecov.errors import InputError
from scenecov.terminal import escape_unencodable, fail, print_path, print_table, printable, progress, say

if TYPE_CHECKING:
    from scenecov.library.records import Match, Matches

app = typer.Typer(
    help="Describe photos by what is in them and where, and search a collection by that.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Index = Annotated[
    Path | None,
    typer.Option("--index", metavar="DIR", help="The index's folder. Default: $SCENECOV_INDEX, or your data folder."),
]
Device = Annotated[str | None, typer.Option(help="Default: cuda, then mps, then cpu.")]
Trust = Annotated[
    list[str] | None, typer.Option(metavar="PACKAGE", help="A package whose classes the model may build.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


@contextmanager
def _plainly(stopped: str = "Stopped.") -> Iterator[None]:
    escape_unencodable()
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        fail(error)
    except MemoryError as error:
        fail(str(error) or "There is not enough memory. What was stored is kept.")
    except KeyboardInterrupt:
        fail(stopped, 130)


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage of the work, in turn."""
    ticks: dict[str, Callable[[float], None]] = {}
    with ExitStack() as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in ticks:
                bars.close()
                ticks[stage] = bars.enter_context(progress(f"{stage} ({total:,})" if total else stage))
            ticks[stage](done / total if total else 0)

        yield show


def _shares(concepts: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {share:.0%}" for name, share in sorted(concepts.items(), key=lambda item: -item[1]) if share >= 0.02
    )


def _as_json(path: Path, category: str | None, concepts: dict[str, float]) -> dict[str, Any]:
    rounded = {name: round(share, 4) for name, share in concepts.items()}
    return {"path": str(path), "category": category, "concepts": rounded}


def _print_json(path: Path, category: str | None, concepts: dict[str, float], **more: Any) -> None:
    print(json.dumps(_as_json(path, category, concepts) | more))


@app.command()
def describe(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.", readable=False)],
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each photo's concepts into this folder.")
    ] = None,
    within: Annotated[
        Path | None, typer.Option(metavar="MASK.png", help="Give the shares where this mask is not black.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Write paths, concept_map, cov and embedding.")
    ] = None,
    force: Force = False,
    concepts: Annotated[
        list[str] | None, typer.Option(metavar="WORDS", help='Describe by your own words: "dog, beach umbrella".')
    ] = None,
    model: Annotated[
        str, typer.Option(help="open, accurate, fast, a saved model's folder or hf-hub:OWNER/NAME.")
    ] = "open",
    as_json: AsJson = False,
    device: Device = None,
    trust: Trust = None,
) -> None:
    """Say what is in each photo."""
    from scenecov.data.interest import RegionOfInterest
    from scenecov.describing import Arrays, PhotoReport, describe_files, words_listed

    def show(found: PhotoReport) -> None:
        if as_json:
            _print_json(found.path, found.category, found.concepts, grid=found.grid)
        else:
            print(printable(f"{found.path}: {found.category or 'no category'}; {_shares(found.concepts)}"))

    failed = False
    with _plainly():
        arrays = Arrays(target_file(save, force, [".npz"]).parent) if save else None
        region = RegionOfInterest(within, partial(say, style="yellow")) if within else None
        if region:
            say(f"The shares are those inside the mask, which covers {region.share:.1%} of the frame.")
        loaded = scenecov.load(model, trust or ())
        if concepts:
            loaded = loaded.with_concepts(words_listed(concepts))
        for found in describe_files(scenecov.Predictor(loaded, device), photos, overlay, region):
            if isinstance(found, InputError):
                say(f"Skipped {found}", "yellow")
                failed = True
            elif arrays is None:
                show(found)
            else:
                arrays.add(found)
                with suppress(BrokenPipeError):  # the file is still wanted
                    show(found)
        if overlay:
            say(f"The overlays are in {overlay}.")
        if save and arrays is not None:
            count = arrays.write(target_file(save, force))  # checked again, since one may have appeared
            say(f"Wrote the arrays of {count:,} photo{'s' * (count != 1)} to {save}.")
    raise typer.Exit(int(failed))


@app.command()
def index(
    folders: Annotated[list[Path] | None, typer.Argument(help="Default: the folders that the index knows.")] = None,
    index: Index = None,
    model: Annotated[
        str | None,
        typer.Option(help="open, accurate, fast, a folder or hf-hub:OWNER/NAME. Default: the index's own, or open."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Leave out a path, a name or a pattern, from now on.")
    ] = None,
    include: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Lift an earlier --exclude.")] = None,
    forget: Annotated[list[str] | None, typer.Option(metavar="FOLDER", help="Drop all trace of a folder.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let --forget delete labels too, without asking.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Drop the photos of drives that are away.")] = False,
    reread: Annotated[bool, typer.Option("--reread", help="Read every photo again, changed or not.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")] = None,
    device: Device = None,
    trust: Trust = None,
) -> None:
    """Add folders to the index, or bring it up to date. Photos are never changed."""
    from scenecov.library.following import LabelsAtStake

    with _plainly("Stopped. What was stored is kept, and the same command goes on from here."):
        library = scenecov.Library(index, device, trust or ())
        with _progress_bars() as show:
            update = partial(library.index, folders, model, exclude or (), include or (), forget or (), show, ray)
            try:
                summary = update(force=force, prune=prune, reread=reread)
            except LabelsAtStake as error:
                if not sys.stdin.isatty():
                    raise
                say(error.loss, "yellow")
                typer.confirm("Forget them too?", abort=True, err=True)
                summary = update(force=True, prune=prune, reread=reread)
        for path, cause in summary.skipped:
            say(f"Skipped {path}: {cause}", "yellow")
        for folder in summary.offline:
            say(f"{folder} has no photos now, or may be on a drive that is away. Any that it had are kept.", "yellow")
        if summary.offline:
            say("If they are gone for good, --prune drops them.", "yellow")
        for notice in summary.notices:
            say(notice, "yellow")
        print(printable(f"{summary} {len(library):,} photos are in {library.folder}."))


class _TakesDashedWords(TyperCommand):
    """In ``search beach -people``, the last is no option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with_values = {name for option in self.params if not getattr(option, "is_flag", True) for name in option.opts}
        for place, (before, word) in enumerate(zip(["", *args], args, strict=False)):
            if re.match(r"-[^\W\d]{2}", word) and before not in with_values:
                args[place] = f" {word}"
        return super().parse_args(ctx, args)


@app.command(cls=_TakesDashedWords)
def search(
    words: Annotated[
        list[str] | None, typer.Argument(help='Such as "mountains with lots of foliage, no rocks".')
    ] = None,
    like: Annotated[list[Path] | None, typer.Option(metavar="PHOTO", help="Rank by likeness to this photo.")] = None,
    unlike: Annotated[list[Path] | None, typer.Option(metavar="PHOTO", help="Rank away from this photo.")] = None,
    expand: Annotated[
        bool, typer.Option("--expand", help="With --like: its kind of scene, more than its look.")
    ] = False,
    k: Annotated[int, typer.Option("-k", help="How many photos to list.")] = 20,
    within: Annotated[
        list[str] | None, typer.Option("--in", metavar="FOLDER", help="Only photos in this folder.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="DATE", help="Taken on or after 2024, 2024-06 or 2024-06-30.")
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="DATE", help="Taken before this.")] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="List only the best of a burst, or of a photo and its edits.")
    ] = False,
    link: Annotated[
        str | None, typer.Option(metavar="DIR", help="Fill this folder with links to the results, in their order.")
    ] = None,
    index: Index = None,
    as_json: AsJson = False,
    null: Annotated[bool, typer.Option("--null", "-0", help="End each path with NUL, for xargs -0.")] = False,
    trust: Trust = None,
) -> None:
    """Find photos by words, by example, or both. Piped, it prints a path a line."""
    with _plainly():
        library = scenecov.Library(index, trust=trust or ())
        matches = library.search(
            " ".join(words or []), like or (), unlike or (), k, within, after, before, expand=expand, stack=stack
        )
        say(f"Read as: {matches.reading}")
        say(_how_many(matches, stack))
        for notice in matches.notices:
            say(notice, "yellow")
        if link is not None:
            for notice in library.link(matches, link):
                say(notice, "yellow")
            say(f"The links are in {link}." if matches else f"{link} now has no links.")
        if as_json:
            for match in matches:
                print(json.dumps(_match_as_json(match, stack)))
        elif sys.stdout.isatty() and matches and not null:
            _print_matches(matches, stack)
        else:
            for match in matches:
                print_path(match.path, null)


def _how_many(matches: "Matches", stack: bool) -> str:
    if not matches:
        return "No photo meets these conditions."
    photos = len(matches) + sum(len(match.stacked) for match in matches)
    stacks = f"{len(matches):,} stack{'s' * (len(matches) != 1)}, with " if stack else ""
    return f"{stacks}{photos:,} of {matches.total:,} photos."


def _match_as_json(match: "Match", stack: bool = False) -> dict[str, Any]:
    more: dict[str, Any] = {
        "score": round(match.score, 4),
        "taken": match.taken and match.taken.isoformat(),
        "paths": list(map(str, match.paths)),
        "reasons": match.reasons,
        "painted": match.painted,
        "from_thumbnail": match.from_thumbnail,
    }
    if stack:
        more["stacked"] = [_match_as_json(copy) for copy in match.stacked]
    return _as_json(match.path, match.category, match.concepts) | more


def _print_matches(matches: "Matches", stack: bool) -> None:
    columns: dict[str, list[Any]] = {"score": [f"{match.score:.2f}" for match in matches]}
    if stack:
        columns["photos"] = [str(1 + len(match.stacked)) for match in matches]
    words = range(len(columns), len(columns) + 3)
    columns["category"] = [match.category or "" for match in matches]
    columns["shares"] = [_shares(match.concepts) for match in matches]
    columns["path"] = [match.path for match in matches]
    print_table(list(columns), list(zip(*columns.values(), strict=True)), left=words)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="Ends in .csv or .parquet.")],
    labels: Annotated[
        bool, typer.Option("--labels", help="Write your own region labels, as the CSV that data=grid reads.")
    ] = False,
    keywords: Annotated[
        bool, typer.Option("--keywords", help="Write each photo's keywords, as the CSV that ExifTool imports.")
    ] = False,
    index: Index = None,
    force: Force = False,
) -> None:
    """Write a table with each photo's time, category, concept shares and COV."""
    with _plainly():
        library = scenecov.Library(index)
        if labels and keywords:
            raise InputError("--labels and --keywords write different tables. Give one of them.")
        if keywords:
            count = library.export(file, force, keywords=True)
            say(f"Wrote the keywords of {count:,} file{'s' * (count != 1)} to {file}.")
        else:
            count = library.teacher.export_labels(file, force) if labels else library.export(file, force)
            say(f"Wrote {count:,} rows to {file}.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")], index: Index = None, force: Force = False
) -> None:
    """Write the whole index, with your labels and its models, as one file. It may be in use meanwhile."""
    with _plainly():
        for notice in scenecov.Library(index).backup(file, force):
            say(notice, "yellow")
        say(f"Wrote {file}. To use it: scenecov restore FILE --index NEW_FOLDER")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="What backup wrote.")], index: Index = None) -> None:
    """Make an index from a backup. One that exists is never overwritten."""
    with _plainly():
        library = scenecov.Library(index)
        library.restore(file)
        print(printable(f"{len(library):,} photos are in {library.folder}."))


@app.command()
def serve(
    index: Index = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but this machine's own is not encrypted.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    device: Device = None,
    trust: Trust = None,
) -> None:
    """Open a page to search, paint and teach."""
    from scenecov.web.server import serve

    with _plainly():
        serve(scenecov.Library(index, device, trust or ()), host, port, browser)


if __name__ == "__main__":
    app(prog_name="scenecov")
