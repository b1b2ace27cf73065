"""Accounts and signing in, through django-allauth."""

from gridgene_site.settings.environment import HTTPS, env

AUTH_USER_MODEL = "tenants.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "apps.tenants.accounts.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[GridGene] "
# Failed sign-ins are counted by account and by address, which only the proxy knows.
ALLAUTH_TRUSTED_PROXY_COUNT = env.int("GRIDGENE_PROXY_COUNT", 1 if HTTPS else 0)
MFA_ALLOW_UNVERIFIED_EMAIL = True  # An admin chose the address, and its owner cannot change it.
MFA_TOTP_ISSUER = "GridGene"
MFA_TOTP_TOLERANCE = 1  # A code typed as its half-minute ends still counts.

SOCIALACCOUNT_ADAPTER = "apps.tenants.accounts.SingleSignOnAdapter"
SOCIALACCOUNT_EMAIL_AUTHENTICATION = SOCIALACCOUNT_EMAIL_AUTHENTICATION_AUTO_CONNECT = True
if env.str("OIDC_URL", ""):
    _provider = {
        "provider_id": "sso",
        "name": env.str("OIDC_NAME", "single sign-on"),
        "client_id": env.str("OIDC_CLIENT_ID"),
        "secret": env.str("OIDC_CLIENT_SECRET"),
        "settings": {"server_url": env.str("OIDC_URL"), "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider]}}
