import pytest

from keepwell.errors import InvalidInput
from keepwell.text import decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("- Любит чай", "cp1251"),
        ("- Doesn’t eat meat", "cp1252"),
        ("Живёт в Москве", "utf-16"),
        ("Живёт в Москве", "utf-16-le"),
        ("Größe 43", "utf-32"),
        ("BMW owner", "utf-8"),
        ("Größe 👍 43 👍", "utf-32"),
        ("Привет 👍", "utf-16"),
        ("OTTO ist müde", "utf-8"),
        ("N\bNA\bAME", "utf-8"),
        ("\x1b[1mRows\x1b[0m", "utf-8"),
        ("x" * 300_000 + "é.", "utf-8"),
    ],
    ids=lambda value: value[:12],
)
def test_the_encoding_is_detected(text, encoding):
    assert decode(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("text", ["Живёт в Москве", "Likes tea", "Hi", "Café crème", "我住在北京市"])
def test_a_stray_nul_is_dropped_wherever_it_is(text):
    for at in range(len(text) + 1):
        assert decode(f"{text[:at]}\0{text[at:]}".encode(), "a.txt") == text


def test_a_named_encoding_overrides_detection():
    assert decode("naïve".encode("cp850"), "a.txt", "cp850") == "naïve"


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        (None, "a known encoding"),
        ("utf-8", "not text in utf-8"),
        ("klingon", "no encoding"),
        ("hex", "no encoding"),
    ],
)
def test_what_cannot_be_decoded_is_refused(encoding, message):
    with pytest.raises(InvalidInput, match=message):
        decode(bytes(range(256)), "a.txt", encoding)


@pytest.mark.parametrize("text", ['# Réglages\r\nprompt = "Sois brève"\r\n', "Café au lait"])
def test_a_file_too_short_to_tell_is_never_misread_in_silence(text, caplog):
    decode(text.encode(), "a.txt")
    decode(text.encode("cp1252"), "a.txt", "cp1252")
    assert not caplog.text
    decode(text.encode("cp1252"), "a.txt")
    assert "a.txt is read as" in caplog.text
