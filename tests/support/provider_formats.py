"""The wire formats of Anthropic, OpenAI and Ollama: what each checks in a request, and how it answers.

`problem` gives the reason for a 400. `events` gives a streamed reply, and `whole` a plain one.
"""

import json
import re
import uuid

INPUT_TOKENS, OUTPUT_TOKENS = 100, 7


def _words(text):
    return re.findall(r"\S+\s*|\s+", text)


def _thirds(arguments):
    """Arguments arrive in pieces that are not JSON by themselves. Text stands for malformed ones."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    step = len(text) // 3 + 1
    return [text[start : start + step] for start in range(0, len(text), step)]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _id(prefix, call=None):
    return (call or {}).get("id") or f"{prefix}{uuid.uuid4().hex[:20]}"


class Anthropic:
    path, prefix, content_type = "/v1/messages", "", "text/event-stream"

    def key(self, headers):
        return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, message):
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}
        kind = "overloaded" if status == 529 else kinds.get(status, "api")
        return {"type": "error", "error": {"type": f"{kind}_error", "message": message}}

    def problem(self, body):
        turns = []
        for message in body["messages"]:
            if message["role"] not in ("user", "assistant"):
                return f"messages: unexpected role {message['role']!r}"
            blocks = _blocks(message["content"])
            if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
                return "messages: text content blocks must be non-empty"
            if not turns or turns[-1][0] != message["role"]:
                turns.append((message["role"], []))
            turns[-1][1].extend(blocks)
        paused = turns and any(block["type"] == "server_tool_use" for block in turns[-1][1])
        if not turns or turns[0][0] != "user" or (turns[-1][0] != "user" and not paused):
            return "messages: the conversation must start and end with a user message"
        if json.dumps(body).count('"cache_control": {') > 4:
            return "A maximum of 4 blocks with cache_control may be provided"
        return self._unpaired(turns) or (None if "max_tokens" in body else "max_tokens: field required")

    def _unpaired(self, turns):
        waiting, seen = [], []
        for _, blocks in turns:
            results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
            if sorted(results) != sorted(waiting):
                return f"tool_use ids {waiting} do not match the tool_result blocks right after: {results}"
            if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
                return "tool_result blocks must come first in their message"
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            seen += waiting
        if len(seen) != len(set(seen)) or not all(re.fullmatch(r"[\w-]+", each) for each in seen):
            return "tool_use ids must be unique and well formed"
        return None

    def whole(self, say, model):
        # As by default, the thinking itself is omitted and only its signature is given.
        content = [{"type": "thinking", "thinking": "", "signature": say.sealed}] if say.sealed else []
        content += [{"type": "text", "text": say.text}] if say.text else []
        if say.finish == "pause_turn":
            search = {"name": "web_search", "input": {"query": "news"}}
            content.append({"type": "server_tool_use", "id": _id("srvtoolu_"), **search})
        content += [
            {"type": "tool_use", "id": _id("toolu_", call), "name": call["name"], "input": call["args"]}
            for call in say.calls
        ]
        stop = say.finish or ("max_tokens" if say.cut_short else "tool_use" if say.calls else "end_turn")
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, **(say.usage or {})}
        message = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": model}
        return {**message, "content": content, "stop_reason": stop, "stop_sequence": None, "usage": usage}

    def events(self, say, body):
        whole = self.whole(say, body["model"])
        opening = {
            **whole,
            "content": [],
            "stop_reason": None,
            "usage": {**whole["usage"], "output_tokens": 1},
        }
        events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": w} for w in _words(say.text)]
            elif block["type"] == "thinking":
                empty, deltas = {"signature": ""}, [{"type": "signature_delta", "signature": say.sealed}]
            else:
                pieces = _thirds(block["input"])
                empty, deltas = (
                    {"input": {}},
                    [{"type": "input_json_delta", "partial_json": p} for p in pieces],
                )
            events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        ending = [
            {"type": "message_delta", "delta": delta, "usage": whole["usage"]},
            {"type": "message_stop"},
        ]
        return events, ending

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


class OpenAI:
    path, prefix, content_type = "/v1/chat/completions", "/v1", "text/event-stream"

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, message):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def problem(self, body):
        waiting = []
        for message in [*body["messages"], {"role": "user", "content": "the end"}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    return "messages with role 'tool' must answer a preceding message with 'tool_calls'"
                waiting.remove(message["tool_call_id"])
                continue
            if waiting:
                return f"an assistant message with 'tool_calls' must be followed by tool messages: {waiting}"
            waiting = [call["id"] for call in message.get("tool_calls", [])]
            if message.get("content") is None and not waiting:
                return "Invalid value for 'content': expected a string, got null"
        return "'tools' must not be empty" if body.get("tools") == [] else None

    def whole(self, say, model):
        calls = [
            {
                "id": _id("call_", call),
                "type": "function",
                "function": {"name": call["name"], "arguments": "".join(_thirds(call["args"]))},
            }
            for call in say.calls
        ]
        if say.sealed and calls and "gemini" in model:
            calls[0]["extra_content"] = {"google": {"thought_signature": say.sealed}}
        message = {"role": "assistant", "content": say.text, **({"tool_calls": calls} if calls else {})}
        finish = say.finish or ("length" if say.cut_short else "tool_calls" if calls else "stop")
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return {
            "id": _id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {**usage, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
        }

    def events(self, say, body):
        whole = self.whole(say, body["model"])
        choice = whole["choices"][0]
        base = {**whole, "object": "chat.completion.chunk", "usage": None}

        def chunk(delta, finish=None):
            return {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in _words(say.text))]
        if say.sealed and "deepseek" in body["model"]:
            deltas[1:1] = [{"reasoning_content": piece} for piece in _thirds(say.sealed)]
        deltas += [{"refusal": word} for word in _words(say.refusal or "")]
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            first = {**call, "function": {**call["function"], "arguments": ""}}
            pieces = [{"function": {"arguments": piece}} for piece in _thirds(call["function"]["arguments"])]
            deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in (first, *pieces)]
        ending = [chunk({}, choice["finish_reason"])]
        if body.get("stream_options", {}).get("include_usage"):
            ending.append({**base, "choices": [], "usage": whole["usage"]})
        return [chunk(delta) for delta in deltas], [*ending, "[DONE]"]

    def frame(self, event):
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


class Responses(OpenAI):
    """OpenAI's Responses API. `Say.finish` is the reason why a response is incomplete."""

    path = "/v1/responses"
    frame = Anthropic.frame

    def problem(self, body):
        calls, results = (
            sorted(item["call_id"] for item in body["input"] if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        )
        return None if calls == results else f"function calls {calls} do not match their outputs {results}"

    def whole(self, say, model):
        text = {"type": "output_text", "text": say.text, "annotations": []}
        message = {"type": "message", "id": _id("msg_"), "role": "assistant", "content": [text]}
        reasoning = {"type": "reasoning", "id": _id("rs_"), "summary": [], "encrypted_content": say.sealed}
        output = [reasoning] if say.sealed else []
        output += [{**message, "status": "completed"}] if say.text else []
        for call in say.calls:
            ids = {"id": _id("fc_"), "call_id": _id("call_", call)}
            arguments = "".join(_thirds(call["args"]))
            output.append({"type": "function_call", **ids, "name": call["name"], "arguments": arguments})
        reason = say.finish or ("max_output_tokens" if say.cut_short else None)
        return {
            "id": _id("resp_"),
            "object": "response",
            "created_at": 1,
            "model": model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def events(self, say, body):
        whole = self.whole(say, body["model"])
        events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}]
        for index, item in enumerate(whole["output"]):
            if item["type"] == "message":
                empty, kind, pieces = {"content": []}, "output_text", _words(say.text)
            elif item["type"] == "reasoning":
                empty, kind, pieces = {"encrypted_content": None}, "", []
            else:
                empty, kind, pieces = {"arguments": ""}, "function_call_arguments", _thirds(item["arguments"])
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
            events += [{"type": f"response.{kind}.delta", **place, "delta": piece} for piece in pieces]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        return events, [{"type": f"response.{whole['status']}", "response": whole}]


class Ollama:
    path, prefix, content_type = "/api/chat", "", "application/x-ndjson"
    key = OpenAI.key

    def error(self, status, message):
        return {"error": message}

    def problem(self, body):
        """Ollama pairs nothing up, but it does want arguments as an object."""
        calls = [call for message in body["messages"] for call in message.get("tool_calls", [])]
        well_formed = all(isinstance(call["function"]["arguments"], dict) for call in calls)
        return None if well_formed else "cannot unmarshal string into tool_calls.function.arguments"

    def whole(self, say, model):
        calls = [{"function": {"name": call["name"], "arguments": call["args"]}} for call in say.calls]
        return {
            "model": model,
            "message": {"role": "assistant", "content": say.text, "tool_calls": calls},
            "done": True,
            "done_reason": say.finish or ("length" if say.cut_short else "stop"),
            "prompt_eval_count": INPUT_TOKENS,
            "eval_count": OUTPUT_TOKENS,
        }

    def events(self, say, body):
        whole = self.whole(say, body["model"])
        parts = [{"content": word} for word in _words(say.text)]
        parts += [{"content": "", "tool_calls": [call]} for call in whole["message"]["tool_calls"]]
        events = [
            {"model": body["model"], "message": {"role": "assistant", **part}, "done": False}
            for part in parts
        ]
        return events, [{**whole, "message": {"role": "assistant", "content": ""}}]

    def frame(self, event):
        return json.dumps(event) + "\n"


FORMATS = {"anthropic": Anthropic(), "openai": OpenAI(), "responses": Responses(), "ollama": Ollama()}
