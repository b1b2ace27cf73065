"""A form that is posted twice, by a double click or a reload, is acted on once and answered alike.

`{% form_guard %}` gives each drawing of a form a random token. The first answer is stored under a digest of
the post, encrypted with a key that only the same post yields, since an answer may show a secret.
"""

import json
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString

from apps.core.links import previous_page
from apps.core.models import Submission

TOKEN_FIELD = "submission"
KEPT_FOR = timedelta(days=1)
PATIENCE_SECONDS = 20  # how long a repeat waits for the first post's answer
POLL_SECONDS = 0.1


def once(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """The answer of `respond`, which is called unless this very post has succeeded before."""
    if request.method != "POST" or TOKEN_FIELD not in request.POST:
        return respond()
    post = _identity(request)
    digest = salted_hmac("submission.digest", post, algorithm="sha256").hexdigest()
    cipher = Fernet(urlsafe_b64encode(salted_hmac("submission.key", post, algorithm="sha256").digest()))
    Submission.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()

    # The row is committed before the work, so that a long upload holds no lock.
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        submission, is_first = Submission.objects.get_or_create(digest=digest)
        if is_first:
            return _respond_and_store(request, respond, submission, cipher)
        if submission.answer:
            return _replay(request, json.loads(cipher.decrypt(submission.answer)))
        time.sleep(POLL_SECONDS)
    messages.warning(request, "That was sent twice, and the first is not finished. Look again in a moment.")
    return redirect(previous_page(request) or "/")


def _identity(request: HttpRequest) -> str:
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _, chosen in request.FILES.lists() for file in chosen]
    return json.dumps([str(request.user.pk), request.get_full_path(), fields, files])


def _respond_and_store(
    request: HttpRequest, respond: Callable[[], HttpResponseBase], submission: Submission, cipher: Fernet
) -> HttpResponseBase:
    """A post that fails or is refused leaves no record, so it can be tried again."""
    answer = None
    try:
        response = respond()
        answer = _answer_of(request, response)
        return response
    finally:
        if answer:
            submission.answer = cipher.encrypt(json.dumps(answer).encode()).decode()
            submission.save(update_fields=["answer"])
        else:
            submission.delete()


def _answer_of(request: HttpRequest, response: HttpResponseBase) -> dict[str, Any] | None:
    """Success is a redirect with no error message, or a page that is shown once and so may not be cached."""
    if not isinstance(response, HttpResponse):
        return None
    notes = []
    if "Location" in response:
        storage: Any = messages.get_messages(request)
        notes = [(note.level, conditional_escape(note.message)) for note in storage]
        storage.used = False  # They are still to be shown.
        if any(level == messages.ERROR for level, _ in notes):
            return None
    elif "no-store" not in response.get("Cache-Control", ""):
        return None
    page = {"status": response.status_code, "headers": dict(response.headers), "content": response.text}
    return {"response": page, "messages": notes}


def _replay(request: HttpRequest, answer: dict[str, Any]) -> HttpResponse:
    """With its messages, since a browser that posts again drops the first answer and its cookies."""
    for level, text in answer["messages"]:
        messages.add_message(request, level, SafeString(text))  # It was escaped before it was stored.
    return HttpResponse(**answer["response"])
