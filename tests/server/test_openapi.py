import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def statuses_of(operation, server):
    """Sends generated requests, valid and not, and checks each answer against the spec."""
    headers, statuses = {"Authorization": f"Bearer {server.token()}"}, set()
    cases = operation.as_strategy()
    if operation.body or operation.query:
        cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        response = case.call(base_url=server.url, headers=headers)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    check()
    return statuses


def test_generated_requests_get_documented_answers(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = serve(lambda messages: "I see.", server={"requests_per_minute": 100_000})
    schema = schemathesis.openapi.from_dict(server.client().get("/openapi.json").json())
    schema.validate()
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses = {operation.label: statuses_of(operation, server) for operation in operations}
    assert len(statuses) > 25
    assert statuses["POST /v1/threads/{id}/messages"] >= {200, 422}
