"""How time and memory grow when one user has ten times the usual data."""

import statistics
import time
import tracemalloc

from benchmarks.common import fresh_assistant, hardware, print_table
from benchmarks.cost import keepwell_settings, sentence


def cpu_ms(call, repeats: int) -> float:
    times = []
    for number in range(repeats):
        start = time.process_time()
        call(number)
        times.append((time.process_time() - start) * 1000)
    return statistics.median(times)


def measure(scale: int) -> dict[str, float]:
    """The usual size is 100 memories and 1,000 messages in 20 threads."""
    with fresh_assistant(**keepwell_settings()) as assistant:
        user = assistant.user("sam")
        user.memory.load({"text": sentence(10**6 + number, 60)} for number in range(100 * scale))
        for thread in range(20 * scale):
            lines = [{"role": "user", "content": sentence(50 * thread + number)} for number in range(50)]
            user.threads.load(lines, f"t{thread}")
        user.threads.search("word1")

        def forget(number: int) -> None:
            user.memory.forget(user.memory.save("Owns a kayak").id)

        found = {
            "A turn, ms of CPU": cpu_ms(lambda number: user.send(sentence(number), "new"), 21),
            "Conversation search, ms of CPU": cpu_ms(
                lambda number: user.threads.search(sentence(number, 40)), 21
            ),
            "Export, ms of CPU": cpu_ms(lambda number: user.export(), 3),
            "Search cache, MB": assistant.admin.stats()["cache_bytes"] / 1e6,
            "Forget, ms of CPU": cpu_ms(forget, 3),
        }
        tracemalloc.start()
        forget(0)
        found["Forget, peak MB allocated"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return found


def main() -> None:
    print(hardware(), end="\n\n")
    usual, tenfold = measure(1), measure(10)
    rows = [
        (name, f"{value:.1f}", f"{tenfold[name]:.1f}", f"{tenfold[name] / value:.1f}")
        for name, value in usual.items()
    ]
    print_table(("", "Usual", "Ten times", "Ratio"), rows)


if __name__ == "__main__":
    main()
