"""Makes exports in the forms that other assistants download."""

import io
import json
import zipfile

MARCH = 1741597200  # 2025-03-10T09:00:00Z


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


def chatgpt_message(role, *parts, recipient="all", kind="text", hidden=False):
    return {
        "author": {"role": role},
        "content": {"content_type": kind, "parts": list(parts)},
        "metadata": {"is_visually_hidden_from_conversation": hidden},
        "recipient": recipient,
    }


def chatgpt(id, *messages):
    """The first message also has a reply that was regenerated, which is stored last."""
    mapping = {"0": {"parent": None, "message": None}}
    for number, message in enumerate(messages, 1):
        mapping[str(number)] = {
            "parent": str(number - 1),
            "message": message | {"create_time": MARCH + number + 0.5},
        }
    mapping["old"] = {"parent": "1", "message": chatgpt_message("assistant", "Abandoned")}
    return {
        "id": id,
        "title": "Boats",
        "create_time": MARCH,
        "current_node": str(len(messages)),
        "mapping": mapping,
    }


KAYAK = [
    chatgpt_message("user", {"asset_pointer": "file-1"}, "I own a kayak.", kind="multimodal_text"),
    chatgpt_message("user", "Custom instructions", hidden=True),
    chatgpt_message("assistant", "Owns a kayak.", recipient="bio"),
    chatgpt_message("assistant", "Forget the canoe.", recipient="bio"),
    chatgpt_message("tool", "Updated."),
    chatgpt_message("assistant", "Hmm", kind="thoughts"),
    chatgpt_message(
        "assistant", 'A fine \ue200entity\ue202["thing","boat",0]\ue201. \ue200cite\ue202turn0\ue201'
    ),
]


def claude(id):
    reply = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "A fine boat."}]
    messages = [
        {"uuid": "a", "sender": "human", "text": "I own a kayak.", "content": []},
        {"uuid": "b", "sender": "assistant", "text": "Hmm A fine boat.", "content": reply},
    ]
    return {
        "uuid": id,
        "name": "Boats",
        "chat_messages": [m | {"created_at": "2025-03-10T09:00:00.000000Z"} for m in messages],
    }


def open_webui(id=""):
    """The legacy form, which the current one wraps in `chat`."""
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>Hmm</details>\n'
    messages = {
        "a": {"parentId": None, "role": "user", "content": "I own a kayak.", "timestamp": MARCH},
        "b": {"parentId": "a", "role": "assistant", "content": f"{thought}A fine boat.", "timestamp": MARCH},
        "c": {"parentId": "a", "role": "assistant", "content": "Abandoned", "timestamp": MARCH},
    }
    return {"id": id, "title": "Boats", "history": {"currentId": "b", "messages": messages}, "messages": []}


def mem0(text, user="u1", number=1):
    id = f"5f0c0a52-0000-4000-8000-{number:012}"
    return {
        "id": id,
        "memory": text,
        "hash": "0" * 32,
        "metadata": None,
        "user_id": user,
        "created_at": "2025-03-10T02:00:00-07:00",
        "updated_at": None,
    }
