"""Figures in words, alike in the terminal, a notebook and the report."""

UNKNOWN = "unknown"


def interval(ci: tuple[float, float] | None, sign: str = "") -> str:
    return f"{ci[0]:{sign}.3f} to {ci[1]:{sign}.3f}" if ci else ""


def dollars(cost: float | None) -> str:
    """A small cost never rounds to 0."""
    if cost is None:
        return UNKNOWN
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f}"


def tokens(count: int | None) -> str:
    return UNKNOWN if count is None else f"{count:,}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
