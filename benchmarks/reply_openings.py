"""What conversation search loses by embedding only a reply's opening. XQuAD's paragraphs are the replies."""

import json
from unittest.mock import patch

from benchmarks.common import arguments, data_path, fresh_assistant, print_table
from keepwell.storage import searchable


def found(articles: list[dict], opening: int) -> list[str]:
    with patch.object(searchable, "_REPLY_OPENING", opening), fresh_assistant() as assistant:
        user, ranks = assistant.user("sam"), []
        for article in articles:
            asked = {"role": "user", "content": f"Tell me more about {article['title'].replace('_', ' ')}."}
            replies = [{"role": "assistant", "content": each["context"]} for each in article["paragraphs"]]
            user.threads.load([line for reply in replies for line in (asked, reply)])
        for paragraph in (each for article in articles for each in article["paragraphs"]):
            for item in paragraph["qas"]:
                hits = [hit.text.strip() for hit in user.threads.search(item["question"], limit=5)]
                ranks.append([*hits, (wanted := paragraph["context"].strip())].index(wanted))
    return [f"{sum(rank < top for rank in ranks) / len(ranks):.1%}" for top in (1, 5)]


def main() -> None:
    data = arguments(__doc__).parse_args().data
    articles = json.loads(data_path(data, "xquad/xquad.en.json").read_bytes())["data"]
    parts = {"The opening": searchable._REPLY_OPENING, "All that the embedder reads": 10**6}
    print_table(
        ("Embedded", "Top 1", "Top 5"), [(name, *found(articles, size)) for name, size in parts.items()]
    )


if __name__ == "__main__":
    main()
