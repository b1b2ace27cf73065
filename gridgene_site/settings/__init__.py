"""Settings, from the environment. With none set, GridGene runs embedded: SQLite and a broker of files."""

import ssl
from importlib.util import find_spec
from pathlib import Path

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured

from gridgene_site.home import generated_secret_key, prepare_home
from gridgene_site.settings.environment import HTTPS, PRODUCTION, env
from gridgene_site.settings.rest import *  # noqa: F403
from gridgene_site.settings.sign_in import *  # noqa: F403

django_stubs_ext.monkeypatch()  # Lets Django's classes take type parameters at run time.

REDIS_URL = env.str("REDIS_URL", "")
HOME = prepare_home(Path(env.str("GRIDGENE_HOME", "~/.gridgene")))

# Security

if PRODUCTION and (unset := [name for name in ("SECRET_KEY", "ALLOWED_HOSTS") if not env.str(name, "")]):
    raise ImproperlyConfigured(f"With DATABASE_URL set, set {' and '.join(unset)} too.")
SECRET_KEY = env.str("SECRET_KEY", "") or generated_secret_key(HOME)
ALLOWED_HOSTS = env.list("ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])
DEBUG = False

SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
SECURE_HSTS_SECONDS = 365 * 86400 if HTTPS else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if HTTPS else None
SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^readyz$", r"^metrics$"]
# Links in e-mails and webhooks begin with this.
SITE_URL = env.str("GRIDGENE_URL", f"https://{ALLOWED_HOSTS[0]}" if HTTPS else "http://127.0.0.1:8000")

METRICS_TOKEN = env.str("GRIDGENE_METRICS_TOKEN", "")

# Apps

GRIDGENE_APPS = [
    "apps.tenants",
    "apps.jobs",
    "apps.events",
    "apps.grids",
    "apps.history",
    "apps.genes",
    "apps.cases",
    "apps.monitoring",
    "apps.diagnoses",
    "apps.collectors",
    "apps.integrations",
    "apps.operations",
]
INSTALLED_APPS = [
    "gridgene_site",
    "apps.core",
    *GRIDGENE_APPS,
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "apps.core.rest.problems.ProblemMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "gridgene_site.middleware.content_security_policy",
    "gridgene_site.middleware.RefreshGZipMiddleware",
    "apps.operations.middleware.probes",
    "apps.history.middleware.body_limit",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "apps.core.interruptions.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "apps.tenants.middleware.user_time_zone",
    "apps.operations.middleware.download_limit",
]
CSRF_FAILURE_VIEW = "apps.core.interruptions.csrf_failure"
ROOT_URLCONF = "gridgene_site.urls"
TIME_ZONE = "UTC"
USE_I18N = False

# Storage

if PRODUCTION:
    DATABASES = {"default": env.db("DATABASE_URL") | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / "gridgene.sqlite3",
            "CONN_MAX_AGE": 600,
            # A deferred transaction that starts to write fails at once if another has written meanwhile.
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MEDIA_ROOT = HOME / "uploads"
# Installations with different databases can share one Redis.
REDIS_PREFIX = f"gridgene:{Path(DATABASES['default']['NAME']).name}:"
REDIS_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 2}
CACHES = {
    # Failed sign-ins and used codes. In the database, so that signing in needs no Redis.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "gridgene_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "request_counts": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}
if REDIS_URL:
    CACHES["request_counts"] = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": REDIS_PREFIX,
        "OPTIONS": REDIS_TIMEOUTS,
    }
MIN_FREE_BYTES = env.int("GRIDGENE_MIN_FREE_MB", 200) * 2**20

# Jobs

JOB_LEASE_SECONDS = env.int("GRIDGENE_JOB_LEASE_SECONDS", 30)
HEAVY_JOBS_GIVE_WAY = env.bool("GRIDGENE_HEAVY_JOBS_GIVE_WAY", True)
CACHED_MATCHERS = env.int("GRIDGENE_CACHED_MATCHERS", 2000)  # in a live worker; 3 MB each for 33 buses
CACHE_BYTES = env.int("GRIDGENE_CACHE_MB", 1200) * 1_000_000  # that those matchers may hold together
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # The sweeper sends again; a request must not wait for the broker.
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_POOL_LIMIT = 20  # More than a process has threads, so that none waits for a connection.
CELERY_DB_REUSE_MAX = 1000  # tasks; otherwise Celery connects anew for each
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_DEFAULT_QUEUE = "quick"
BROKER_FOLDER = None if REDIS_URL else HOME / "broker"
if REDIS_URL:
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": REDIS_PREFIX,
        "ack_emulation": False,  # The sweeper sends a lost message again, so Redis need not track each.
        "max_retries": 0,
        **REDIS_TIMEOUTS,
    }
    if REDIS_URL.startswith("rediss:"):  # Left to itself, Celery accepts any certificate.
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
else:
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(BROKER_FOLDER),
        "data_folder_out": str(BROKER_FOLDER),
        "control_folder": str(BROKER_FOLDER),
        "polling_interval": 0.05,
    }

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).parents[2] / "templates"],  # In a wheel they lie in `gridgene_site`.
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["apps.core.tags", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
FORM_RENDERER = "gridgene_site.forms.Renderer"
STATIC_URL = "/static/"
_plotly = find_spec("plotly")  # Found without importing it, which is slow.
_leaflet = find_spec("leaflet")  # Only its copy of Leaflet is used.
assert _plotly and _plotly.origin and _leaflet and _leaflet.origin
STATICFILES_DIRS = [
    ("plotly", Path(_plotly.origin).parent / "package_data"),
    ("leaflet", Path(_leaflet.origin).parent / "static" / "leaflet"),
]
WHITENOISE_USE_FINDERS = True  # Served from the installed packages, so there is nothing to collect.

# E-mail and logs

if env.str("EMAIL_URL", ""):
    vars().update(env.email("EMAIL_URL"))
else:  # Not to the log: a message may hold a link that signs its reader in.
    EMAIL_BACKEND, EMAIL_FILE_PATH = "django.core.mail.backends.filebased.EmailBackend", HOME / "mail"
EMAIL_TIMEOUT = 15
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", f"gridgene@{ALLOWED_HOSTS[0]}")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {"django.request": {"level": "ERROR"}},  # A refused request's path may hold such a link too.
    "root": {"handlers": ["stderr"], "level": env.str("GRIDGENE_LOG_LEVEL", "WARNING")},
}
