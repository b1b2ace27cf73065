"""Each module measures one kind of work beside its fastest peer, in one run."""

import gridgene_site  # noqa: F401  (It keeps NumPy to one thread, as the `gridgene` command does.)
