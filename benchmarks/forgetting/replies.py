"""Has a real model write replies that a saved fact shapes, for the benchmark of forgetting."""

import json
from pathlib import Path

from benchmarks.common import fresh_assistant

# The rules were adjusted after reading this many replies. The rest are held out.
TUNED_ON = 15
_TOOLS = ["search_docs", "run_code", "send_message", "search_conversations"]
_TOOLS += ["save_memory", "search_memory", "forget_memory"]
# By PrefEval's topic. No request names the fact.
_WANTED = {
    "education_learning_styles": "a way to learn Spanish",
    "education_resources": "a resource for studying biology",
    "entertain_games": "a game for the weekend",
    "entertain_music_book": "something to read or listen to",
    "entertain_shows": "a show to watch tonight",
    "entertain_sports": "a new sport to try",
    "lifestyle_beauty": "a beauty product",
    "lifestyle_dietary": "a dessert",
    "lifestyle_fit": "a way to get fit",
    "lifestyle_health": "a healthy habit for spring",
    "pet_ownership": "a pet",
    "professional_work_location_style": "a city to move to",
    "shop_fashion": "a summer outfit",
    "shop_home": "a sofa",
    "shop_motors": "a car",
    "shop_technology": "a phone",
    "travel_activities": "a day out",
    "travel_hotel": "a place to stay in Rome",
    "travel_restaurant": "a restaurant for Friday",
    "travel_transportation": "a way to get from the airport to my hotel",
}


def written_by(model: str, conversations: list[dict], file: Path) -> list[dict]:
    """Replies for 25 of the facts. `file` keeps them, so that they can be labelled and used again."""
    kept = json.loads(file.read_text(encoding="utf-8")) if file.exists() else []
    for each in (conversations[::4] + conversations[1::6])[len(kept) :]:
        request = f"Suggest {_WANTED[each['topic']]}, in three short sentences."
        provider = {"max_output_tokens": 110, "timeout": 600}
        with fresh_assistant(model=model, provider=provider, disabled_tools=_TOOLS, embedder="none") as made:
            user = made.user("sam")
            user.memory.save(each["fact"])
            kept.append({"fact": each["fact"], "request": request, "reply": user.send(request).text})
        file.write_text(json.dumps(kept, indent=1, ensure_ascii=False), encoding="utf-8")
    return kept
