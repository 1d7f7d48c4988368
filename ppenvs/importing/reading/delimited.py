"""Reads text files whose cells are separated by commas, semicolons, tabs or bars."""

import codecs
import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import webencodings

from ppenvs.importing.reading import lab_tables
from ppenvs.importing.reading.numerals import Convention, Numerals
from ppenvs.importing.reading.table import (
    TITLE_ROWS,
    Request,
    Table,
    count_found,
    count_worded,
    find_columns,
    header_row,
    select,
)

SEPARATORS = ",;\t|"
LONGEST_LINE = 2**20
"""The characters of a line that are searched for the header: enough for any real table's."""
BLOCK_BYTES = 2**17
"""The part of a file that is scanned at once, so that it stays in the processor's cache."""
NO_MARK = "\x01"
"""A decimal mark that no file has, so that pandas reads whole numbers and leaves the rest alone."""

WORD = re.compile(r"[^-+.,eE\d\s]|\d-")
PARSED_WORD = re.compile(r"\W*(true|false|inf|infinity|nan)\s*", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


def read_delimited(path: Path, request: Request) -> Table:
    """Read a text file.

    Args:
        path: The file.
        request: What to read.

    Returns:
        The table. Keys and labels are text, as written.

    Raises:
        ValueError: If a column is absent, or a stray quote or separator has moved some cells.
        UnicodeError: If the file is not in the encoding.
    """
    fallback = webencodings.Encoding(request.encoding, codecs.lookup(request.encoding))
    content = webencodings.decode(path.read_bytes(), fallback, errors="strict")[0].encode()
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    head = "".join(lines.readline(LONGEST_LINE) for _ in range(2 * TITLE_ROWS))
    separator, rows = _split(head, request.names)
    if lab_tables.is_ztree(rows[:1]):
        lines.seek(0)
        return lab_tables.from_ztree(csv.reader(lines, delimiter=separator), request)
    if lab_tables.is_otree(rows[0], request.names):
        wide = pd.read_csv(io.BytesIO(content), sep=separator, dtype=str, keep_default_na=False)
        return lab_tables.from_otree(wide.mask(wide == ""), request)
    top = header_row(rows, request.names)
    header, sample = rows[top], rows[top + 1 :]
    positions = find_columns(header, request.names)
    convention = _convention(sample, positions, request, separator)
    body_start = _bytes_in_rows(head, separator, top + 1)

    def parse(as_text: set[int]) -> pd.DataFrame:
        cells = io.BytesIO(content)
        cells.seek(body_start)  # pandas reads a third more slowly if it is told to skip rows
        return pd.read_csv(
            cells,
            sep=separator,
            decimal=convention.mark or NO_MARK,
            names=range(max(map(len, rows[top:]))),
            skip_blank_lines=False,
            dtype=dict.fromkeys(as_text, str),
            skipinitialspace=f"{separator} " in head,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )

    keys = {place for name, place in positions.items() if name not in request.numeric}
    counters, measures = _numbers_among(keys, sample, positions, request, content)
    if request.as_written:
        keys, counters, measures = set(range(len(header))), set(), set()
    # Keys are read as text, lest 007 become 7. A column with a word is text without being asked
    # for as such, and that is several times quicker.
    keys = {place for place in keys - measures if not _has_word(sample, place)}
    body = parse(keys - counters)
    if any(body[place].dtype != np.int64 for place in counters):
        body = parse(keys)
    table = select(body, header, replace(request, convention=convention), top + 2)
    if b'"' in content and _count_lines(content) > top + 1 + len(body):
        _require_closed_quotes(table.whole, separator, sample)
    overflowing = body.iloc[:, len(header) :].notna().any(axis=1)
    if overflowing.any():
        raise ValueError(
            f"row {table.frame.index[overflowing.argmax()]} has more cells than the header; "
            f"put quotes around cells that hold {separator!r}"
        )
    return table


def _numbers_among(
    keys: set[int], sample: Rows, positions: Mapping[str, int], request: Request, content: bytes
) -> tuple[set[int], set[int]]:
    """The places of the keys that lose nothing as numbers: counters, and measured covariates."""
    counters = {place for place in keys if _all_match(sample, place, "0|[1-9][0-9]{0,14}")}
    covariates = {positions[name] for name in request.covariates} - counters
    measures = {place for place in covariates if _all_match(sample, place, "[-+.,0-9]*")}
    if (counters or measures) and _has_leading_zero(content):
        return set(), set()
    return counters, measures


def _has_word(rows: Rows, place: int) -> bool:
    """Whether a column has a cell that pandas takes for neither a number nor a truth value."""
    cells = [row[place] for row in rows if place < len(row)]
    return any(WORD.search(cell) and not PARSED_WORD.fullmatch(cell) for cell in cells)


def _all_match(rows: Rows, place: int, pattern: str) -> bool:
    return all(place < len(row) and re.fullmatch(pattern, row[place]) for row in rows)


def _has_leading_zero(content: bytes) -> bool:
    """Whether some cell may begin with a zero and another digit."""
    characters = np.frombuffer(content, np.uint8)
    for start in range(0, len(characters), BLOCK_BYTES):
        block = characters[start : start + BLOCK_BYTES + 2]
        digits = block - np.uint8(ord("0"))  # other characters wrap round to 10 or more
        found = (digits[1:-1] == 0) & (digits[2:] < 10) & (digits[:-2] >= 10)
        found &= block[:-2] != ord(".")
        if found.any() and not np.isin(block[:-2][found], list(b"-/:")).all():  # not just dates
            return True
    return False


def _split(head: str, names: Sequence[str]) -> tuple[str, Rows]:
    """The separator that shows the most of ``names``, and the first rows as it splits them."""
    splits = {}
    scores = {}
    for separator in "\t" if lab_tables.is_ztree([head.split("\t", 4)]) else SEPARATORS:
        lines = io.StringIO(head, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = list(islice(reader, TITLE_ROWS))
        splits[separator] = rows
        header = rows[header_row(rows, names)]
        found = count_found(header, names) if names else count_worded(header)
        scores[separator] = found, len(header)
        if names and found == count_found(names, names):
            break
    best = max(scores, key=scores.__getitem__)
    return best, splits[best]


def _bytes_in_rows(head: str, separator: str, count: int) -> int:
    """The length of the first rows, of which one may have several lines."""
    lines = io.StringIO(head, newline="")
    for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), count):
        pass
    return len(head[: lines.tell()].encode())


def _convention(
    sample: Rows, positions: Mapping[str, int], request: Request, separator: str
) -> Convention:
    """What the first rows show of the decimal mark."""

    def numerals(cells: list[str]) -> Numerals:
        return Numerals(pd.Series(cells, dtype=str).str.strip())

    convention = replace(request.convention, usual="," if separator == ";" else ".")
    for name in request.numeric:
        cells = [row[positions[name]] for row in sample if positions[name] < len(row)]
        if convention.mark is None and re.search("[.,]", "".join(cells)):
            convention = convention.learn({name: numerals(cells)})
    if convention.mark is not None:
        return convention
    # Elsewhere 1.2 may be a lot's number, and in a file of commas "1,2" a list.
    telling = r"\..*,|,.*\." if separator == "," else ","
    cells = [cell for row in sample for cell in row if re.search(telling, cell)]
    cells = [cell for cell in cells if not re.search("[A-Za-z]", cell)]
    if not cells:
        return convention
    return replace(convention, hint=Convention().learn({"": numerals(cells)}).mark)


def _count_lines(content: bytes) -> int:
    """The lines of a file. If they are no more than its rows, no cell holds a line's end."""
    ends = content.count(b"\n")
    if b"\r" in content:
        ends += content.count(b"\r") - content.count(b"\r\n")
    return ends + (not content.endswith((b"\n", b"\r")))


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(re.fullmatch(r"\W*[0-9][\W0-9]*", cell)) for cell in cells)


def _require_closed_quotes(whole: pd.DataFrame, separator: str, sample: Rows) -> None:
    """Refuse a cell that holds whole rows, as it does when a quote is opened and left open."""
    separators_in_row = whole.shape[1] - 1
    numbers_in_row = max(map(_count_numbers, sample), default=0)
    for title, column in whole.items():
        if column.dtype.kind != "O":
            continue
        several_lines = column.astype("string").str.contains("[\r\n]", na=False)
        for row, cell in column[several_lines].items():
            breaks = len(cell.splitlines()) - 1
            # Half is enough, since rows may be short or blank. Prose has far fewer of either.
            has_cells = cell.count(separator) >= separators_in_row * max(breaks / 2, 1)
            numbers = _count_numbers(re.split(f"[\r\n{separator}]", cell))
            if has_cells and numbers >= numbers_in_row * breaks / 2:
                raise ValueError(
                    f"a quote opens in row {row}, column {title!r}, and swallows the next "
                    f"{breaks:,} line(s); remove it, or close it in the same cell"
                )
