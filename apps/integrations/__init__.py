"""Asset risk, webhooks and e-mail: what other systems and absent people learn from GridGene."""
