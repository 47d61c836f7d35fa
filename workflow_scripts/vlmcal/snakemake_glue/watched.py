"""Snakemake as `vlmcal run` starts it, with the arguments `OUTPUT EVENTS FLAG...`.

The first two are open files. They are used only if the flags, with their profiles, ask for a plain
run. Otherwise this is Snakemake as it always is.
"""

import io
import sys
from contextlib import redirect_stdout, suppress

from snakemake import cli

from vlmcal.snakemake_glue.flags import wants_snakemakes_output
from vlmcal.snakemake_glue.launch import snakemake_settings
from vlmcal.snakemake_glue.relay import Relay


def main(output: str, events: str, *flags: str) -> None:
    sys.argv = ["snakemake", *flags]
    is_watched = False
    # Snakemake itself then shows its help, or says what is wrong with the flags.
    with suppress(Exception), redirect_stdout(io.StringIO()):
        is_watched = not wants_snakemakes_output(snakemake_settings([*flags]))
    if is_watched:
        Relay.current = Relay(int(output), int(events))
    cli.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
