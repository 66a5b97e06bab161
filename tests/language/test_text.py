import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.language.text import sentence_spans, sentences, terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("PREFERE", "Je préfère le thé"),
        ("thé", "Je pre\u0301fe\u0300re le the\u0301"),
        ("爬山", "我周末喜欢爬山"),
        ("猫", "猫を飼っています"),
        ("コーヒー", "毎朝ｺｰﾋｰを飲む"),
        ("กาแฟ", "ฉันชอบกาแฟดำ"),
        ("커피", "나는 커피를 좋아한다"),
        ("चाय", "मुझे चाय पसंद है।"),
        ("قهوة", "أحب قَهْوَة"),
        ("ΚΑΦΕΣ", "ένας καφές"),
        ("iphone", "我用iPhone拍照"),
        ("strasse", "Die Straße"),
        ("lodz", "Łódź"),
        ("running", "She runs"),
        ("buy", "I bought one"),
        ("IT help", "Ask IT for help"),
    ],
)
def test_a_query_shares_all_its_terms_with_its_text(query, text):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_stop_words_are_left_out():
    assert terms("What is it that I won't do?") == []


def test_vowel_signs_do_not_split_or_merge_words():
    assert terms("किताब") == ["किताब"]
    assert terms("かき") != terms("かぎ")


def test_sentences_end_at_marks_and_lines_but_not_at_abbreviations():
    text = 'I met Dr. Okafor at 3.30. She said "go!" Then\nlunch。好'
    assert sentences(text) == ["I met Dr. Okafor at 3.30.", 'She said "go!"', "Then", "lunch。", "好"]


@given(st.text(alphabet='ab .!?\n。"'))
def test_sentences_hold_every_character_but_space_once(text):
    joined = "".join(text[start:end] for start, end in sentence_spans(text))
    assert "".join(joined.split()) == "".join(text.split())
