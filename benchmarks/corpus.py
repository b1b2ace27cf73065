"""Where the public test files are."""

import os
from pathlib import Path

import click


def corpus_path(name: str) -> Path:
    if not os.environ.get("GRIDGENE_CORPUS"):
        raise click.ClickException(f"set GRIDGENE_CORPUS to a folder that holds {name}")
    return Path(os.environ["GRIDGENE_CORPUS"], name)
