#!/usr/bin/env python
"""The `gridgene` command, for a checkout."""

from gridgene_site.cli import main

if __name__ == "__main__":
    main()
