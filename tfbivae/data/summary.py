"""What reading found, merged and dropped."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Summary:
    """The fate of every row: `rows` is `interactions` plus `merged` plus all of `dropped`."""

    source: str = "the data"
    columns: dict[str, str] = field(default_factory=dict)
    """The column that was used for each of user, item, value and time."""
    rows: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows left out, by reason."""
    merged: int = 0
    interactions: int = 0
    users: int = 0
    items: int = 0
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        rows, found = counted(self.rows, "rows"), counted(self.interactions, "interactions")
        sides = f"{counted(self.users, 'users')} and {counted(self.items, 'items')}"
        lines = [f"{self.source}: {rows} gave {found} of {sides}."]
        if self.columns:
            chosen = ", ".join(f"{role} = {name}" for role, name in self.columns.items())
            lines.append(f"Columns: {chosen}.")
        if self.merged:
            lines.append(f"Merged {self.merged:,} that repeat a user and item.")
        lines += [f"Dropped {count:,} {reason}." for reason, count in self.dropped.items()]
        return "\n  ".join([*lines, *self.notes])


def counted(count: int, plural: str) -> str:
    """Such as "1 user" and "1,200 users"."""
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
