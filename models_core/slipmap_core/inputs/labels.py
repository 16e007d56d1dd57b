"""The column that tells landslides from stable ground."""

import numpy as np

from slipmap_core.arrays import Doubles
from slipmap_core.errors import InputError
from slipmap_core.inputs import roles
from slipmap_core.inputs.table import Table
from slipmap_core.inputs.values import parse_numbers

NO_LABEL = "none"
"""As `columns.label`, says that every record is a landslide."""

_YES = "true t yes y landslide slide presence present unstable wahr vrai verdadero si ja oui"
_NO = (
    "false f no n nonlandslide nolandslide nonslide noslide absence absent stable falsch faux falso"
)
_WORDS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys([*_NO.split(), "nein", "non"], 0.0)


def read_labels(table: Table, column: str) -> Doubles:
    """Return 1 for a landslide, 0 for an absence and NaN for a blank; refuse anything else."""
    meanings, codes = _meanings(table, column), table.categories(column)[1]
    labels = np.r_[meanings, np.nan][codes]
    if (strange := np.isnan(labels) & (codes >= 0)).any():
        row = strange.argmax()
        raise InputError(
            f"layer '{table.layer_name}': '{table.texts(column)[row][:80]}' in column "
            f"'{table.find(column)}', record {row + 1:,}, is not a label; use 1 or TRUE for a "
            "landslide, and 0 or FALSE for stable ground"
        )
    return labels


def named_label(table: Table) -> str | None:
    """Return the column that is named like a label and, a few slips aside, holds both labels."""
    for name in roles.named(roles.LABEL, table.columns):
        meanings = _meanings(table, name)
        if {0, 1} <= set(meanings) and np.isnan(meanings).sum() <= 2:
            labels = np.r_[meanings, 0][table.categories(name)[1]]
            if np.isnan(labels).sum() <= max(1, table.rows // 100):
                return name
    return None


def inventory_label(table: Table, chosen: str | None) -> tuple[str | None, list[str]]:
    """Return an inventory's label column if it has one, and what the user should know of that.

    A column of 0 and 1 may instead say "reactivated" or "checked in the field", so one with an
    unknown name is never both guessed at and left unmentioned.
    """
    if chosen:
        return None if chosen == NO_LABEL and chosen not in table.columns else table.find(
            chosen
        ), []
    if name := named_label(table):
        return name, []
    attributes = table.attributes()
    for name in roles.named(roles.SURELY_LABEL, attributes):
        if set(_meanings(table, name)) == {0}:
            return name, []
    flags = [name for name in attributes if _is_binary(table, name)]
    flags = [name for name in flags if not roles.FLAG.search(roles.plain(name))]
    if flags and flags == attributes[:1] == attributes:
        return flags[0], []
    warnings = []
    for name in flags:
        zeros = int((read_labels(table, name) == 0).sum())
        question = (
            f"layer '{table.layer_name}': column '{name}' says no for {zeros:,} of {table.rows:,} "
            f'records. If those are not landslides, set `columns.label = "{name}"`'
        )
        # Those who list absences list about as many of them as landslides, or more.
        if 3 * zeros >= table.rows:
            raise InputError(f'{question}; if they are, set `columns.label = "{NO_LABEL}"`')
        warnings.append(question)
    return None, warnings


def _is_binary(table: Table, column: str) -> bool:
    return set(_meanings(table, column)) == {0, 1}


def _meanings(table: Table, column: str) -> Doubles:
    """Return the label that each category stands for, or NaN. Absences may also be -1."""
    categories = table.categories(column)[0]
    if len(categories) > 20:
        categories = tuple(text if text in ("0", "1") else "" for text in categories)
    numbers = parse_numbers(categories)[0]
    words = [_WORDS.get(roles.plain(text), np.nan) if text else np.nan for text in categories]
    absent = 0 if (numbers == 0).any() else -1
    return np.select([numbers == 1, numbers == absent], [1.0, 0.0], words)
