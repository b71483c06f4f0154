"""Refuse to score a database in which an input that matters is broken."""

import logging

from relnet.errors import RelnetError, option
from relnet.model.change_texts import emptied_text
from relnet.model.changes import Change, Comparison
from relnet.model.profile import Profile, sampled_rows, vocabularies_of
from relnet.model.snapshot import Snapshot
from relnet.model.unprofiled import changes_without_profile

log = logging.getLogger("relnet")

# An input matters if it moves the predictions by this share of their spread.
MIN_INFLUENCE = 0.15
CHANGES_SHOWN = 8


def check_inputs(snapshot: Snapshot, accept_changes: bool, has_stated_time: bool) -> None:
    """Fail if an input that matters is broken, or with `accept_changes` only say so."""
    changes = _changes_that_matter(snapshot, has_stated_time)
    texts = list(dict.fromkeys(change.text for change in changes))
    if not texts:
        return
    if len(texts) > CHANGES_SHOWN:
        texts[CHANGES_SHOWN:] = [f"There are {len(texts) - CHANGES_SHOWN} more such changes."]
    listed = "".join(f"\n  {text}" for text in texts)
    if accept_changes:
        log.warning("These changes since the fit are accepted:%s", listed)
        return
    raise RelnetError(
        f"Nothing was scored, because the data is unlike what the model learned from:{listed}\n"
        f"Repair the data, or fit again. To score it as it is, add "
        f"{option('accept_changes', True)}."
    )


def _changes_that_matter(snapshot: Snapshot, has_stated_time: bool) -> list[Change]:
    artifact = snapshot.artifact
    arrays = snapshot.data.arrays
    profile = artifact.profile
    target = artifact.plan.target
    if arrays.tables[target].n_rows == 0:
        before = f"{profile.rows[target]:,}" if profile else "some"
        return [Change(emptied_text(arrays, target, before), target)]

    encoders = artifact.ensemble.encoders
    if profile is None:
        changes = list(changes_without_profile(arrays, encoders))
    else:
        vocabularies = vocabularies_of(artifact.plan, encoders)
        looks_back = has_stated_time and _is_before_the_fit(snapshot, profile)
        has_same_rows = not looks_back and _has_same_rows(snapshot, profile)
        comparison = Comparison(profile, arrays, vocabularies, has_same_rows)
        changes = list(comparison.changes())

    links = [change for change in changes if change.path]
    if profile is not None:
        links = [change for change in links if profile.influence[change.path] >= MIN_INFLUENCE]
    columns = [change for change in changes if change.column]
    return links + _columns_that_matter(snapshot, columns)


def _columns_that_matter(snapshot: Snapshot, changes: list[Change]) -> list[Change]:
    """Ask the network. Columns that each matter little may matter together."""
    if not changes or not len(snapshot.data.examples):
        return []
    influence = snapshot.influence
    if influence.of_columns({(change.table, change.column) for change in changes}) < MIN_INFLUENCE:
        return []
    if not 1 < len(changes) <= CHANGES_SHOWN:
        return changes
    alone = [c for c in changes if influence.of_columns({(c.table, c.column)}) >= MIN_INFLUENCE]
    return alone or changes


def _is_before_the_fit(snapshot: Snapshot, profile: Profile) -> bool:
    """Tell whether the cutoff hides rows that the fit had, which an older copy may well lack."""
    cutoffs = snapshot.data.examples.cutoffs
    times = [link.latest for link in profile.links.values() if link.latest is not None]
    return cutoffs is not None and bool(times) and bool((cutoffs < max(times)).all())


def _has_same_rows(snapshot: Snapshot, profile: Profile) -> bool:
    """Tell whether the target is still much the table that the model learned from."""
    artifact = snapshot.artifact
    target = artifact.plan.target
    fingerprints = snapshot.data.examples.fingerprints
    is_extract = snapshot.data.arrays.tables[target].n_rows < profile.rows[target] / 2
    if is_extract or not len(fingerprints):
        return False
    sample = fingerprints[sampled_rows(len(fingerprints))]
    n_known = artifact.has_learned_from(sample).mean() * len(fingerprints)
    return bool(n_known >= min(len(fingerprints), len(artifact.trained_on)) / 2)
