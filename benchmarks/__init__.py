"""Each module measures one kind of work beside its fastest peer, in one run."""
