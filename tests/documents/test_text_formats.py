import pytest

from keepwell.documents.content import Unreadable
from tests.support.documents import parse, passages, rows, texts


def test_markdown_is_split_by_headings_and_loses_its_markup():
    text = "# Leave\n\nFor *all*.\n\n## Sick\n\n### Notes\n\n1. Call [HR](mailto:hr@example.com)\n2. Rest\n"
    assert parse("a.md", text).title == "Leave"
    assert passages("a.md", text) == [
        (None, "For all."),
        ("Sick > Notes", "1. Call HR (hr@example.com)\n2. Rest"),
    ]


@pytest.mark.parametrize(
    "front_matter",
    [
        '---\ntitle: "Leave: the rules"\nlayout: page\n---',
        "---\ntitle: Leave: the rules\n---",
        '+++\ntitle = "Leave: the rules"\n+++',
        "\n---\nTitle: 'Leave: <em>the</em> rules'\n...",
    ],
)
def test_front_matter_gives_the_title_and_is_not_text(front_matter):
    content = parse("a.md", f"{front_matter}\n\nTen days.\n")
    assert (content.title, [block.text for block in content.blocks]) == ("Leave: the rules", ["Ten days."])


def test_prose_between_two_rules_is_not_front_matter():
    assert passages("a.md", "---\n\nTen days.\n\n---\n\nAsk first.") == [(None, "Ten days.\nAsk first.")]


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ('See [the form]({% page "/forms/leave/" %}).', "See the form."),
        ("See [the form]({{ site.url }}/leave).", "See the form."),
        ('Ask in {% channel "it-help" %}.', "Ask in it-help."),
        ("{% note %}\nTen days.\n{% endnote %}", "Ten days."),
        ("{% comment %}Was five.{% endcomment %}Ten days.<!-- or so -->", "Ten days."),
        ('{{< hint type="info" >}}Ten days.{{< /hint >}}', "Ten days."),
        ("You get {{ site.days }} days.", "You get {{site.days}} days."),
        ("Write `{% if x %}` there.", "Write {% if x %} there."),
        ("```\n# not a heading\n  {% raw %}\n```", "# not a heading\n  {% raw %}"),
        ("Sign as <your name>.", "Sign as <your name>."),
        ("A line\nthat wraps.", "A line that wraps."),
    ],
)
def test_template_tags_go_and_what_a_reader_sees_stays(markdown, text):
    assert passages("a.md", markdown) == [(None, text)]


def test_a_heading_with_nothing_under_it_is_kept():
    assert passages("a.md", "# News\n## Closed on Friday\n## Parking\nFree.") == [
        ("Closed on Friday", "Closed on Friday"),
        ("Parking", "Free."),
    ]


def test_html_is_read_without_navigation_or_scripts_and_with_tags_left_open():
    html = """<!doctype html><html><head><title>Returns &amp; refunds</title><style>p{}</style></head>
    <body><nav><a href="/">Home</a></nav><script>let a = "<p>x"</script>
    <h2>Time</h2><p>Within <del>14</del> <b>3</b>0&nbsp;days<p>Bring:<ul><li>the item<li>a receipt</ul>
    </body></html>"""
    assert parse("a.html", html).title == "Returns & refunds"
    assert passages("a.html", html) == [("Time", "Within ~~14~~ 30 days\nBring:\n- the item\n- a receipt")]


def test_merged_cells_leave_every_value_in_its_column():
    html = """<table><tr><th>City<th>Meal<th>Limit<tr><td rowspan=2>Oslo<td>Lunch<td>20<tr><td>Dinner<td>40
    <tr><td colspan=2>Elsewhere<td>15</table>"""
    rows = "City | Meal | Limit\nOslo | Lunch | 20\nOslo | Dinner | 40\nElsewhere |  | 15"
    assert passages("a.html", html) == [(None, rows)]


def test_deep_nesting_is_read_or_refused_but_never_dropped():
    assert passages("a.html", "<div>" * 300 + "Ten days.") == [(None, "Ten days.")]
    with pytest.raises(Unreadable, match="nested too deeply"):
        parse("a.html", "<div>" * 3000 + "Ten days.")


def test_plain_text_has_a_title_and_typed_headings():
    text = "Parking rules\n\nIt is free.\n\nVisitors\n--------\nUse bay <4>\nor *5*.\n"
    assert parse("a.txt", text).title == "Parking rules"
    assert passages("a.txt", text) == [(None, "It is free."), ("Visitors", "Use bay <4>\nor *5*.")]
    assert parse("car_park.txt", "It is free.").title == "car park"


@pytest.mark.parametrize(
    "csv",
    [
        'Item,Price\n"Tea, green","1,50"\nCake,3\n',
        "Item;Price\nTea, green;1,50\nCake;3",
        "Item\tPrice\nTea, green\t1,50\nCake\t3\n",
        "sep=;\nItem;Price\nTea, green;1,50\nCake;3\n",
        ';;\n;Item;Price;\n;;\n;"Tea,\ngreen";1,50;\n\n;Cake;3;\n;;\n',
        'Item, Price\n"Tea, green", "1,50"\nCake , 3\n',
    ],
)
def test_csv_as_spreadsheets_save_it(csv):
    assert passages("a.csv", csv) == [(None, "Item | Price\nTea, green | 1,50\nCake | 3")]


@pytest.mark.parametrize(
    ("below", "header"),
    [
        ("City,Limit,From\nLeeds,100,May\nYork,90,June", "Place City | Hotel Limit | Hotel From"),
        ("Leeds,none,never\nYork,90,June\nHull,none,never", "Place | Hotel"),
    ],
)
def test_a_second_row_is_a_header_if_it_names_a_column_of_numbers(below, header):
    assert {each.header for each in parse("a.csv", f"Place,Hotel,\n{below}\n").blocks} == {header}


def test_a_terminals_colour_codes_are_not_text():
    assert passages("a.txt", "The build \x1b[1;32mpassed\x1b[0m.") == [(None, "The build passed.")]


def test_a_guess_at_the_encoding_is_the_documents_warning():
    assert "which is a guess" in parse("a.txt", "Café au lait".encode("cp1252")).warnings[0]
    assert not parse("a.txt", "Café au lait").warnings


def test_a_title_above_the_header_is_not_the_header():
    blocks = parse("a.csv", "Prices for May,,\n\nItem,Size,Price\nTea,S,2\n").blocks
    assert [(each.header, each.text) for each in blocks] == [
        ("", "Prices for May"),
        ("Item | Size | Price", "Tea | S | 2"),
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "---\ntitle: Café\n---\n## Thé\n\nIt’s 3 €.\n"),
        ("a.txt", "Café\n\nIt’s 3 €.\n"),
        ("a.html", '<meta charset="utf-8"><h1>Café</h1>\n<p>It’s\n3 €.'),
        ("a.csv", "Café;Prix\nThé;3 €\n"),
    ],
)
def test_encodings_and_line_endings_make_no_difference(name, text, encoding, ending):
    assert passages(name, text.replace("\n", ending).encode(encoding)) == passages(name, text) != []


POLISH = "Pracownicy mają prawo do dwudziestu sześciu dni urlopu. Wniosek należy złożyć wcześniej."
RUSSIAN = "Сотрудники получают двадцать восемь дней отпуска в год."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        ("Çalışanlar her yıl yirmi gün ücretli izin hakkına sahiptir. Başvuru önceden yapılır.", "cp1254"),
        ("社員は毎年二十日の有給休暇を取得できます。", "shift_jis"),
        ("社員は毎年二十日の有給休暇を取得できます。", "euc_jp"),
        ("员工每年可以享受十五天带薪年假。", "gbk"),
        ("Größe 43", "cp1252"),
        ("Le thé coûte trois euros.", "utf-16-le"),
    ],
)
def test_a_national_encoding_is_recognised(text, encoding):
    assert passages("a.txt", text.encode(encoding)) == passages("a.txt", text) != []


def test_a_file_cut_within_a_character_loses_only_that_character():
    assert passages("a.txt", f"{POLISH} ż".encode()[:-1]) == passages("a.txt", f"{POLISH} \ufffd")


def test_a_binary_file_with_a_text_ending_is_refused():
    with pytest.raises(Unreadable, match="real ending"):
        parse("a.csv", b"PK\x03\x04 a workbook")


@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_a_raised_mark_stays_apart_and_hidden_elements_are_not_read(name):
    page = '<p hidden>Free.</p><p style="display: none">Over.</p><p>£5<sup>1</sup> on the 2<sup>nd</sup></p>'
    assert texts(name, page) == ["£5^1 on the 2nd"]


def test_a_style_sheet_hides_only_what_no_rule_can_show():
    rules = ".old, #gone {display:none} .tab {display:none} .tab.on {display:block}"
    rules += "@media print {.a {display:none}}"
    body = '<p class="old">1</p><p id="gone">2</p><p class="tab">Tab</p><p class="a">Screen</p>'
    assert texts("a.html", f"<style>{rules}</style>{body}") == ["Tab", "Screen"]


def test_a_csv_can_hold_two_tables():
    assert rows("a.csv", "City,Limit\nYork,100\n\nCar,Pence\nSmall,20\n") == [
        ("City | Limit", "York | 100"),
        ("Car | Pence", "Small | 20"),
    ]
