"""The web application: settings, URLs, the Celery app and the `gridgene` command."""
