"""The schema is sound, and the whole API keeps to it under generated requests."""

import os
import re
from uuid import UUID

import pytest
import schemathesis
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from django.urls import resolve
from django.utils import timezone
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft4Validator
from schemathesis import GenerationMode, checks
from schemathesis.core.failures import FailureGroup

from apps.core.scoping import narrow
from apps.genes.services import sharing, studies, versions
from apps.integrations.examples import EXAMPLES
from apps.monitoring.services import notices

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
TIMES = ["2024-05-12T10:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]  # usual, and the edges
REQUESTS = int(os.environ.get("GRIDGENE_FUZZ_REQUESTS", 5))  # for each operation
ONLY = os.environ.get("GRIDGENE_FUZZ_ONLY", "")  # a pattern, such as "POST .*webhooks"


@pytest.fixture
def application(db):
    """Its requests share the test's transaction. So nothing commits, no job runs, and nothing is sent.

    Ask for it after any fixture that uses Django's client, which connects these signals again.
    """
    signals = request_started, request_finished
    for signal in signals:
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in signals:
        signal.connect(close_old_connections)


@pytest.fixture
def schema(application):
    return schemathesis.openapi.from_wsgi("/api/v1/schema/?format=json", application)


@pytest.fixture
def everything(admin, outsider, operator, team, warning, diagnosis, feeder, run_jobs):
    """A row for most routes: those that others lie under, and real values for the fields that name one."""
    grid, version, actor = warning.grid, warning.version, admin.actor
    draft = versions.copy_version(version, actor=actor)
    studies.start_study(draft, "deduplicate", actor=actor)
    sharing.share_version(version, actor=actor, recipient=outsider.actor.utility.name, title="Ours")
    log = SimpleUploadedFile("faults.csv", feeder.files()["faults"]["faults.csv"])
    admin.api.post(
        f"/api/v1/grids/{grid.pk}/imports/", {"kind": "faults", "files": [log]}, format="multipart"
    )
    run_jobs()
    notices.start(grid, "meter_silent", timezone.now(), "18")
    for path, body in [
        ("assets", EXAMPLES["RegisterRequest"] | {"grid": grid.pk}),
        ("webhooks", {"url": "http://localhost/"}),
        (f"grids/{grid.pk}/periods", {"kind": "storm"}),
        (f"grids/{grid.pk}/meter-changes", {"meter": "18"}),
    ]:
        assert admin.api.post(f"/api/v1/{path}/", body).status_code < 300, path
    webhook = actor.utility.webhooks.get()
    webhook.deliveries.create()
    ids = {"grid": grid, "grids": grid, "team": team, "teams": team, "ids": warning, "gene_table": draft}
    ids |= {"assignee": operator.membership, "members": operator.membership, "component": warning.component}
    names = {
        "bus": "18",
        "meter": "18",
        "section": "L9",
        "name": "L9",
        "cursor": "",
        "url": "http://localhost/",
    }
    parents = {"grid_id": grid, "version_id": draft, "webhook_id": webhook}
    return parents, names | {name: str(row.pk) for name, row in ids.items()}


def test_the_schema_is_valid_and_has_no_warning(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")


def test_the_examples_fit_their_components(schema):
    def as_json_schema(part):
        if isinstance(part, list):
            return [as_json_schema(one) for one in part]
        if not isinstance(part, dict):
            return part
        plain = {name: as_json_schema(one) for name, one in part.items()}
        return {"anyOf": [plain, {"type": "null"}]} if part.get("nullable") else plain

    components = as_json_schema(schema.raw_schema["components"])
    for name, example in EXAMPLES.items():
        Draft4Validator({"$ref": f"#/components/schemas/{name}", "components": components}).validate(example)
        assert example.keys() <= components["schemas"][name]["properties"].keys()


def real_route(path, actor, parents):
    """The ids of a row that the route leads to, and of the row that it lies under."""
    ids = {name: str(parents[name].pk) for name in re.findall(r"{(\w+_id)}", path)}
    for own in re.findall("{(id|key)}", path):
        view = resolve(path.format(**ids, **{own: UUID(int=0)})).func.cls
        rows = narrow(view.queryset, actor)
        within = rows.filter(**{name: value for name, value in ids.items() if hasattr(rows.model, name)})
        row = within.filter(pk=parents["grid_id"].pk).first() or within.first()
        ids[own] = str(getattr(row, own, UUID(int=0)))
    return ids


def with_real(value, real, name=""):
    """Generated ids name nothing, and would stop most requests at the door."""
    if isinstance(value, dict):
        return {key: with_real(inner, real, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_real(inner, real, name) for inner in value]
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\dT", value):
        name = "any time"
    return real.get(name, value) if isinstance(value, str) else value


@pytest.mark.timeout(3600)
def test_generated_requests_meet_no_server_error_and_no_answer_outside_the_schema(everything, admin, schema):
    parents, real = everything
    headers, failures, succeeded = {"Authorization": f"Bearer {admin.secret}"}, {}, set()
    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in (one for one in operations if re.search(ONLY, one.label)):
        route = real_route(operation.path, admin.actor, parents)
        cases = [operation.as_strategy(mode) for mode in GenerationMode]

        @settings(max_examples=REQUESTS, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(cases), st.sampled_from([real, {}, *(real | {"any time": time} for time in TIMES)]))
        def attempt(case, names):
            case.path_parameters = route  # noqa: B023
            case.body, case.query = with_real(case.body, names), with_real(case.query, names)
            with transaction.atomic():
                response = case.call(headers=headers)
                transaction.set_rollback(True)
            if response.status_code < 300:
                succeeded.add(case.operation.label)
            try:
                case.validate_response(response, checks=CHECKS)
            except FailureGroup as failure:
                failures.setdefault(case.operation.label, failure.message)

        attempt()
    assert not failures, "\n\n".join(f"{label}\n{message}" for label, message in failures.items())
    assert ONLY or len(succeeded) > 0.6 * len(operations)
