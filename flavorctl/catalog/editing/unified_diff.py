"""A unified diff of a file that was edited in place.

difflib.unified_diff takes many minutes on thousands of flavors with one change in each. Edits move no lines, so the
lines that stand once in both texts, such as flavors' names, cut the work into small parts.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # as patch counts them


class _Matcher(SequenceMatcher[str]):
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for i, j in self._same_lines():
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (i, j):
                blocks[-1] = last._replace(size=last.size + 1)
            else:
                blocks.append(Match(i, j, 1))
        return [*blocks, Match(len(self.old), len(self.new), 0)]

    def _same_lines(self) -> Iterator[tuple[int, int]]:
        times_old, times_new = Counter(self.old), Counter(self.new)
        once = {line: j for j, line in enumerate(self.new) if times_old[line] == times_new[line] == 1}
        anchors = [(i, once[line]) for i, line in enumerate(self.old) if line in once]
        from_i = from_j = 0
        for i, j in [*anchors, (len(self.old), len(self.new))]:
            if j < from_j:
                continue
            for block in SequenceMatcher(None, self.old[from_i:i], self.new[from_j:j]).get_matching_blocks():
                yield from ((from_i + block.a + n, from_j + block.b + n) for n in range(block.size))
            if i < len(self.old):
                yield i, j
            from_i, from_j = i + 1, j + 1


def unified_diff(old_text: str, new_text: str, name: str) -> Iterator[str]:
    """The diff's lines, for two texts that differ and are not empty."""
    old, new = _LINE.findall(old_text), _LINE.findall(new_text)
    yield f"--- {name}\n+++ {name}\n"
    for hunk in _Matcher(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, end_i, _, end_j) = hunk[0], hunk[-1]
        yield f"@@ -{i + 1},{end_i - i} +{j + 1},{end_j - j} @@\n"
        for tag, i, end_i, j, end_j in hunk:
            yield from _marked(" " if tag == "equal" else "-", old[i:end_i])
            yield from _marked("+", () if tag == "equal" else new[j:end_j])


def _marked(sign: str, lines: Sequence[str]) -> Iterator[str]:
    return (sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines)
