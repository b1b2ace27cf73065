"""`python -m gridgene_site`, which is the `gridgene` command."""

from gridgene_site.cli import main

main()
