"""Markdown tables, printed a row at a time."""


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(words: list[str], numbers: list[str]) -> None:
    print_row(words + numbers)
    print_row(["---"] * len(words) + ["---:"] * len(numbers))


def number(value: float | None, digits: str) -> str:
    return "–" if value is None else format(value, digits)  # noqa: RUF001
