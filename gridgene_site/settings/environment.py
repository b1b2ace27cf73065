"""The environment, and what several groups of settings take from it."""

import environ

env = environ.Env()

PRODUCTION = bool(env.str("DATABASE_URL", ""))
HTTPS = env.bool("GRIDGENE_HTTPS", PRODUCTION)
