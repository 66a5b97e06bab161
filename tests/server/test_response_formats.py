import openai
from pydantic import BaseModel

from keepwell.testing import call


class Person(BaseModel):
    name: str


class Ticket(BaseModel):
    id: int
    pattern: str
    owner: Person


GIVEN = {"id": 7, "pattern": "stripes", "owner": {"name": "Ana"}}


def test_rest_and_openais_sdk_get_a_validated_answer(serve):
    server = serve(lambda _: call("Ticket", **GIVEN))
    body = {"text": "File it", "response_format": Ticket.model_json_schema()}
    assert server.client().post("/v1/threads/t/messages", json=body).json()["structured"] == GIVEN
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token()) as client:
        asked = {"model": "keepwell", "messages": [{"role": "user", "content": "File it"}]}
        parsed = client.chat.completions.parse(**asked, response_format=Ticket).choices[0].message.parsed
        with client.chat.completions.stream(**asked, response_format=Ticket) as stream:
            assert stream.get_final_completion().choices[0].message.parsed == parsed == Ticket(**GIVEN)


def test_a_schema_that_is_wrong_or_could_be_slow_is_refused(serve):
    server = serve([])
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    for schema in (
        {"type": "array"},
        {"properties": {"a": {"pattern": "(a+)+$"}}},
        {"$ref": "#/$defs/d0", "$defs": doubling},
        {"$ref": "#/$defs/loop", "$defs": {"loop": {"$ref": "#/$defs/loop"}}},
        {"$ref": "other.json"},
    ):
        body = {"text": "File it", "response_format": {"type": "object", **schema}}
        answer = server.client().post("/v1/threads/t/messages", json=body)
        assert answer.status_code == 422 and "response_format" in answer.text
    assert server.model.requests == []
