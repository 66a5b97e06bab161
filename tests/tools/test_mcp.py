import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent

from keepwell.context import READ_ONLY, UNTRUSTED
from keepwell.errors import ConfigError, InvalidInput, OutcomeUnknown, ToolError
from keepwell.settings import McpServerSettings
from keepwell.testing import ScriptedModel, call
from keepwell.tools.mcp.tools import mcp_tools
from keepwell.tools.validation import validate_args
from tests.support.postgres import free_port

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")


def over_stdio(log, **settings):
    env = {"SHOP_KEY": "abc", "PYTHONPATH": os.environ["PYTHONPATH"]}
    return {
        "command": sys.executable,
        "args": [SERVER, str(log)],
        "env": env,
        "connect_timeout": 120,
    } | settings


def over_http(log, stack, port, **settings):
    process = stack.enter_context(subprocess.Popen([sys.executable, SERVER, str(log), str(port)]))
    stack.callback(process.kill)
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Key": "abc"}} | settings
        assert process.poll() is None
        time.sleep(0.05)


def connect(stack, taken=(), **servers):
    settings = {name: McpServerSettings(**server) for name, server in servers.items()}
    tools, problems = mcp_tools(settings, taken, stack)
    return {tool.name: tool for tool in tools}, problems


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module", params=["stdio", "http"])
def shop(request, tmp_path_factory):
    log, port = tmp_path_factory.mktemp("shop") / "log", free_port()
    with ExitStack() as stack:
        stdio = request.param == "stdio"
        settings = over_stdio(log) if stdio else over_http(log, stack, port)
        tools, problems = connect(stack, ["shop_refuse"], shop=settings | {"read_only": ["stock", "stok"]})
        restart = (lambda: None) if stdio else lambda: over_http(log, stack, port)
        yield SimpleNamespace(tools=tools, problems=problems, log=log, stdio=stdio, restart=restart)


def named(shop, remote):
    return next(tool for tool in shop.tools.values() if tool.remote.name == remote)


def test_only_listed_tools_are_reads_whatever_the_server_hints(shop):
    assert [name for name, tool in shop.tools.items() if tool.metadata[READ_ONLY]] == ["shop_stock"]
    assert all(tool.metadata[UNTRUSTED] for tool in shop.tools.values())
    [problem] = shop.problems
    assert "'stok'" in problem and "Did you mean 'stock'?" in problem


def test_names_are_safe_and_unique(shop):
    assert len(shop.tools) == 9
    assert all(name.isidentifier() and name.islower() for name in shop.tools)
    assert "shop_refuse" not in shop.tools
    assert named(shop, "placeOrder").name == "shop_place_order"
    assert named(shop, "place-order").invoke({}) == "the other one"
    assert named(shop, "place-order").description


def test_calls_run_side_by_side(shop):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda n: shop.tools["shop_stock"].invoke({"item": f"p{n}"}), range(6)))
    assert results == [f"7 of p{n}" for n in range(6)]


def test_arguments_are_validated(shop):
    with pytest.raises(InvalidInput, match="count: 'two' is not of type 'integer'"):
        validate_args(shop.tools["shop_place_order"], {"item": "tea", "count": "two"})


def test_arguments_with_reserved_names_arrive(shop):
    assert shop.tools["shop_echo"].invoke({"config": "a", "runtime": "b"}) == "a b"


@pytest.mark.parametrize("kind", ["image", "audio"])
def test_a_result_that_is_not_text_is_left_out(shop, kind):
    assert "left out" in shop.tools["shop_media"].invoke({"kind": kind})


def test_the_model_gets_both_a_caption_and_its_data(shop):
    assert shop.tools["shop_media"].invoke({"kind": "data"}) == 'Two orders.\n{"orders": [17, 18]}'


def test_each_user_reaches_a_server_with_their_own_credentials(open_assistant, stack, tmp_path):
    def credentials(context):
        return {"ana": {"x-KEY": "ana's"}, "ben": {"X-Key": "ben's"}}.get(context.user_id)

    server = over_http(
        tmp_path / "log", stack, free_port(), read_only=["surroundings"], user_headers=credentials
    )
    model = ScriptedModel([call("shop_surroundings"), "Done."] * 4)
    assistant = open_assistant(model=model, mcp={"shop": server}, user_field="customer")
    ana, ben, cy = (assistant.user(name).send("Look.").tool_calls[0] for name in ("ana", "ben", "cy"))
    assert [json.loads(each.result)["headers"]["x-key"] for each in (ana, ben)] == ["ana's", "ben's"]
    assert cy.failed and "no credentials" in cy.result
    own = create_agent(model, assistant.tools).invoke({"messages": ["Look."]}, context={"customer": "ben"})
    assert json.loads(own["messages"][2].text)["headers"]["x-key"] == "ben's"


def test_a_tools_own_error_is_a_failure(shop):
    with pytest.raises(ToolError, match="The shop is shut"):
        named(shop, "refuse").invoke({})


def test_a_server_gets_its_own_secrets_and_not_ours(shop):
    seen = json.loads(shop.tools["shop_surroundings"].invoke({}))
    if shop.stdio:
        assert seen["env"]["SHOP_KEY"] == "abc"
        assert "HF_HUB_OFFLINE" not in seen["env"]
    else:
        assert seen["headers"]["x-key"] == "abc"


def test_a_server_that_dies_in_a_write_leaves_it_unknown_and_works_again(shop):
    with pytest.raises(OutcomeUnknown):
        shop.tools["shop_die"].invoke({})
    if not shop.stdio:
        with pytest.raises(ToolError, match="Cannot reach"):
            shop.tools["shop_place_order"].invoke({"item": "tea"})
    shop.restart()
    assert shop.tools["shop_stock"].invoke({"item": "tea"}) == "7 of tea"
    assert shop.log.read_text() == "died\n"


def test_servers_that_are_down_or_hang_are_reported_and_leave_no_process(stack, tmp_path):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    pid_file = tmp_path / "pid"
    tools, problems = connect(
        stack,
        missing={"command": str(tmp_path / "nothing")},
        quits={"command": "sh", "args": ["-c", "exit 3"]},
        mute={"command": "sh", "args": ["-c", f"echo $$ > {pid_file}; exec sleep 300"], "connect_timeout": 2},
        down={"url": f"http://127.0.0.1:{free_port()}/mcp?key=hunter2"},
        silent={"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp", "connect_timeout": 1},
    )
    assert not tools
    assert [problem.split("'")[1] for problem in problems] == ["missing", "quits", "mute", "down", "silent"]
    assert "No such file" in problems[0] and "within 2 seconds" in problems[2]
    assert "hunter2" not in str(problems)
    stack.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


def test_a_url_with_no_scheme_is_a_mistake(stack):
    with pytest.raises(ConfigError, match=r"mcp\.shop\.url"):
        connect(stack, shop={"url": "localhost:8000/mcp"})


def test_an_assistant_gates_its_servers_tools_and_carries_on_without_a_dead_one(open_assistant, tmp_path):
    log = tmp_path / "log"
    script = [
        [call("shop_surroundings"), call("shop_place_order", item="tea")],
        call("shop_hang"),
        "I do not know.",
    ]
    servers = {
        "shop": over_stdio(log.name, cwd=tmp_path, read_only=["surroundings"]),
        "down": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
    }
    assistant = open_assistant(
        model=ScriptedModel(script), mcp=servers, dry_run=False, actions={"timeout": 5}
    )
    sam = assistant.user("sam")

    reply = sam.send("Order tea")
    assert "MCP server 'down'" in reply.notices[0]
    assert [action.tool for action in reply.pending] == ["shop_place_order"] and not log.exists()
    pid = json.loads(reply.tool_calls[0].result)["pid"]

    [hanging] = sam.approve(reply.pending[0].id, {"item": "tea", "count": 2}).pending
    assert sam.approve(hanging.id).text == "I do not know."
    assert [action.status for action in sam.actions.list()] == ["done", "unknown"]
    assert log.read_text() == "ordered 2 tea\nhung\n"

    assistant.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
