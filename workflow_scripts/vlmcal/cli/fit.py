"""`vlmcal fit`, which imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vlmcal.cli.decider_options import MODEL_PANEL, BaseUrl, Device, TrustCode, option, share
from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.paths import for_shell

MODEL_SETTINGS = ("backend", "dtype", "max_side", "letter_prefix", "base_url", "trust_code")
MIXED_SAMPLE = (
    "WARNING: a log's photos count alike, however old they are. If the photos have changed, any "
    "guarantee above is for the mix of old and new, and not for today's. Give the date of "
    "the change as --since, for one that rests only on the audits from then on.\n"
)
_GUARANTEE, _TASKS = "A guarantee", "Several tasks on one pass"


def fit(
    context: typer.Context,
    labels: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...",
            help="Tables with image and answer, or folders with a folder for each class.",
        ),
    ],
    question: Annotated[str, option("TEXT", "A question about one photo.")],
    out: Annotated[Path, option("DIR", "The decider's folder.")] = Path("decider"),
    yes: Annotated[list[str] | None, option("CLASS", "A class that means yes. Repeatable.")] = None,
    classes: Annotated[
        bool, typer.Option("--classes", help="Answer with one of the classes, not yes or no.")
    ] = False,
    group_by: Annotated[
        str | None, option("REGEX", "Photos whose names match it alike never test each other.")
    ] = None,
    since: Annotated[
        str | None, option("DATE", "Take figures and promises only from a log's later audits.")
    ] = None,
    no_guard: Annotated[
        bool, typer.Option("--no-guard", help="Also answer for photos unlike the labelled ones.")
    ] = False,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Leave bad photos out.")
    ] = False,
    seed: Annotated[int, option("N", "Of the folds and the held-out photos.", min=0)] = 42,
    target: Annotated[
        float | None, option("SHARE", "The accuracy to certify.", _GUARANTEE, parser=share)
    ] = None,
    max_miss: Annotated[
        float | None,
        option("SHARE", "Of the true yeses, the most that get a no.", _GUARANTEE, parser=share),
    ] = None,
    max_false_alarm: Annotated[
        float | None,
        option("SHARE", "Of the true noes, the most that get a yes.", _GUARANTEE, parser=share),
    ] = None,
    delta: Annotated[
        float, option("SHARE", "The chance that any promise fails.", _GUARANTEE, parser=share)
    ] = 0.1,
    holdout: Annotated[
        float | None,
        option("SHARE", "Of the random photos, for a promise.", _GUARANTEE, parser=share),
    ] = None,
    task: Annotated[
        list[str] | None, option("NAME", "A column or class. Repeatable.", _TASKS)
    ] = None,
    chain: Annotated[
        tuple[str, str] | None, option("GATE THEN", "Skip THEN if GATE is a confident no.", _TASKS)
    ] = None,
    encoder: Annotated[
        str | None,
        option("ID", "An image encoder's Hugging Face id or folder, or 'default'.", MODEL_PANEL),
    ] = None,
    model: Annotated[
        str | None,
        option("ID", "A vision-language model, alone or beside --encoder.", MODEL_PANEL),
    ] = None,
    backend: Annotated[
        str, option("NAME", "transformers, vllm, mlx or openai.", MODEL_PANEL)
    ] = "transformers",
    revision: Annotated[
        str | None, option("COMMIT", "Of the model, or else the encoder.", MODEL_PANEL)
    ] = None,
    dtype: Annotated[
        str, option("NAME", "auto, bfloat16, float16, float32 or nf4.", MODEL_PANEL)
    ] = "auto",
    device: Device = "auto",
    max_side: Annotated[
        int, option("PIXELS", "Photos are scaled down to this.", MODEL_PANEL, min=1)
    ] = 640,
    letter_prefix: Annotated[
        str | None, option("TEXT", "Starts the model's turn.", MODEL_PANEL)
    ] = None,
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Build a decider from labelled photos, and say what to expect of it."""
    from vlmcal import registry
    from vlmcal.data.memo import DigestMemo
    from vlmcal.decider.fit_options import FitOptions
    from vlmcal.decider.fitting import DEFAULT, Networks, fit_decider
    from vlmcal.decider.log.labels import is_log
    from vlmcal.decider.photos import read_photos

    given: dict[str, Any] = {"id": model, "backend": backend, "revision": revision, "dtype": dtype}
    given |= {"device": device, "letter_prefix": letter_prefix, "trust_code": trust_code}
    given |= {"server": {"base_url": base_url}} if base_url else {}
    with exit_on_input_error():
        networks = Networks(given, max_side, encoder, device=device)
        if model is None:
            networks = Networks(None, max_side, encoder or DEFAULT, revision, device)
            if settings := _given(context, MODEL_SETTINGS):
                raise InputError(f"{settings[0]} is a setting of --model, which is not given.")
        if registry.backend[backend].is_served and not base_url:
            raise InputError(f"--backend {backend} needs the server's address, in --base-url.")
        options = FitOptions.checked(
            *(question, task or [], chain, target, delta, holdout, seed, max_miss, max_false_alarm),
            classes=classes,
            yes=yes or [],
            group_by=group_by,
            guard=not no_guard,
            since=since,
        )
        if yes and (task or not any(source.is_dir() for source in labels)):
            raise InputError("--yes names a class of a folder, for a decider without --task.")
        for source in labels:
            if out.resolve().is_relative_to(source.resolve()):
                raise InputError(
                    f"--out lies in {source}, and would pass for a class. Put it beside."
                )
        photos = read_photos(
            labels,
            options.tasks,
            yes or [],
            DigestMemo(),
            skip=skip_unreadable,
            classes=classes,
            group_by=group_by,
            question=options.question,
            since=options.since,
        )
        if holdout is None and options.promises:
            options = options.with_usual_holdout(float(photos.fair.mean()))
        print(fit_decider(photos, networks, options, out))
        logs = [source for source in labels if is_log(source)]
        if logs and options.promises and since is None:
            print(MIXED_SAMPLE)
    has_plot = (out / "expectations.png").exists()
    print(f"Saved in {out}{', with a plot in expectations.png' if has_plot else ''}.")
    if logs:
        print(f"Next: vlmcal serve {for_shell(out)} --log {for_shell(logs[-1])}")
    else:
        print(f"Next: vlmcal decide {for_shell(out)} PHOTO")


def _given(context: typer.Context, names: tuple[str, ...]) -> list[str]:
    """The flags among these whose value is not their default."""
    flags = (flag for flag in context.command.params if flag.name in names)
    return [flag.opts[0] for flag in flags if context.params[str(flag.name)] != flag.default]
