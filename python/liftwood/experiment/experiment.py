"""Rows and the role of each column, validated once."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from liftwood import arguments
from liftwood.engine.crossfit import Memo
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import roles, sources, splitting
from liftwood.experiment.arms import read_arms
from liftwood.experiment.columns import Floats, Mask, as_series, read_only, require_complete
from liftwood.experiment.description import description, overlap_table
from liftwood.experiment.goals import sign_of
from liftwood.experiment.learning import estimate_chances
from liftwood.experiment.outcomes import read_outcomes
from liftwood.experiment.propensity import (
    Chances,
    Propensity,
    own_chances,
    propensity_columns,
    read_propensities,
    rule_by_row,
    with_floors,
)
from liftwood.experiment.provenance import Ancestor, Provenance
from liftwood.experiment.roles import Names
from liftwood.experiment.splitting import Codes
from liftwood.experiment.targets import to_features_and_target
from liftwood.experiment.weights import balancing_weights, read_weights, scaled_weights
from liftwood.tables import Frame, Rows, collect, columns_among, scan

if TYPE_CHECKING:
    from liftwood.evaluation.soundness import Soundness


class Experiment:
    """Rows and the role of each column, validated once.

    Args:
        data: A frame, a table, an array or a path. A lazy source stays lazy.
        treatment: The column that says which arm each row got.
        outcome: The column to move.
        control: The untreated arm. May be left out only for 0/1 or Boolean arms.
        features: The columns to learn from, all measured before treatment.
        exclude: Instead of `features`: learn from every column without a role but these.
        goal: "min" if less of the outcome is better.
        positive: The value that is the event, in an outcome of text or codes.
        id: The column that identifies a person, so that none is both fitted on and tested.
        propensity: None for constant shares, which `fit` tests; "constant" for the same,
            untested; "estimate" to cross-fit them from the features; or
            `{arm: probability or column}`, where the control may be left out.
        weight: A column or an array of weights, 0 or more.
        cluster: The column of groups that were randomised together, or are otherwise alike.
        categorical: Features to treat as categories whatever their type.
        confounders: With `propensity="estimate"`, columns that the propensities rest on but
            that models do not read. Features dropped by `stable_features()` count as such.
    """

    def __init__(
        self,
        data: Rows,
        *,
        treatment: str,
        outcome: str,
        control: object = None,
        features: Names | None = None,
        exclude: Names | None = None,
        goal: str = "max",
        positive: object = None,
        id: str | None = None,
        propensity: Propensity = None,
        weight: str | ArrayLike | None = None,
        cluster: str | None = None,
        categorical: Names = (),
        confounders: Names = (),
    ) -> None:
        self.goal = arguments.choice("goal", goal, ("max", "min"))
        labels = [treatment, id, cluster, categorical]
        others = columns_among({"weight": weight, "propensity": propensity})
        wanted = [labels, outcome, features, exclude, confounders, others]
        self.source: Frame = sources.repeatable(scan(data, labels=labels, wanted=wanted))
        treatment, outcome, id, cluster, weight = (
            roles.column_name(self.source, name)
            for name in (treatment, outcome, id, cluster, weight)
        )
        self.treatment, self.outcome, self.positive = treatment, outcome, positive
        self.id, self.cluster = id, cluster
        self.weight = weight if isinstance(weight, str) else None

        exclude = (
            None
            if exclude is None
            else roles.listed_columns(self.source, "exclude", exclude, "excluded")
        )
        optional = [("id", id), ("cluster", cluster), ("weight", self.weight)]
        optional += [("propensity", name) for name in propensity_columns(propensity)]
        named = [(role, name) for role, name in optional if name is not None]
        role_of = roles.role_columns(
            self.source, [("treatment", treatment), ("outcome", outcome), *named]
        )
        #: Each column that has a role, with that role.
        self.role_of = role_of
        self.confounders = roles.choose_confounders(
            self.source, role_of, confounders, features, exclude, propensity == "estimate"
        )
        self._features = roles.choose_features(
            self.source, role_of | dict.fromkeys(self.confounders, "confounder"), features, exclude
        )
        self._categorical = roles.choose_categorical(
            self.source, self._features, categorical, [*self.confounders, *roles.dropped(features)]
        )

        table = sources.read_columns(self.source, list(role_of))
        if table.is_empty():
            raise LiftwoodError("The data has no rows. Check the file, and any filter on it.")
        self._arms = read_arms(table[treatment], control)
        self.outcomes: Floats = read_outcomes(table[outcome], positive)
        self.ids = _labels(table, id, "id")
        self._clusters = _labels(table, cluster, "cluster")
        self.weights: Floats | None = None
        if isinstance(weight, str):
            self.weights = read_weights(table[weight], self._arms)
        elif weight is not None:
            self.weights = read_weights(as_series(weight, "weight", len(self)), self._arms)
        self._ancestors: tuple[Ancestor, ...] = ()
        #: None (randomised, for `fit` to test), "constant", "estimate" or "given".
        self.propensity = "given" if isinstance(propensity, Mapping) else propensity
        #: What makes the chances differ by row, as `propensity=` would take it for more such rows.
        self.propensity_rule = rule_by_row(propensity)
        self._chances: Chances | None = None
        if isinstance(propensity, Mapping):
            self._chances = read_propensities(propensity, table, self._arms)
        elif propensity == "estimate":
            wide = copy.copy(self) if self.confounders else self
            wide._features = [*self.features, *self.confounders]
            self._chances = with_floors(
                estimate_chances(wide), self._arms, "the estimated propensities"
            )
            if self.confounders:
                # Models must then weigh by them, as the features no longer adjust for enough.
                self.propensity = "given"

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Every column, collected."""
        return collect(self.source)

    @property
    def features(self) -> list[str]:
        """The columns to learn from. Refused if neither `features` nor `exclude` was given."""
        if self._features is None:
            raise LiftwoodError(
                "Say which columns to learn from, since no test can tell which were measured "
                "after treatment. List them with features= (--feature), list the others with "
                "exclude= (--exclude), or take every column without a role with exclude=[] "
                f"(--all-features). The columns are {quoted(sources.column_names(self.source))}."
            )
        if not self._features:
            raise LiftwoodError(
                "No column is left to learn from: each has a role or is excluded. "
                "Give at least one feature that was measured before treatment."
            )
        return list(self._features)

    @property
    def categorical(self) -> tuple[str, ...]:
        """The features that are categories whatever their type."""
        features = self._features
        return tuple(name for name in self._categorical if features is None or name in features)

    @property
    def sign(self) -> float:
        """What to multiply an effect by so that more is better."""
        return sign_of(self.goal)

    @property
    def arms(self) -> list[str]:
        """The arms as they are spelled in results, control first."""
        return list(self._arms.names)

    @property
    def control(self) -> str:
        """The untreated arm."""
        return self._arms.names[0]

    @property
    def arm_codes(self) -> NDArray[np.uint8]:
        """Each row's place in `arms`."""
        return self._arms.codes

    @property
    def arm_counts(self) -> NDArray[np.int64]:
        """The rows of each of `arms`."""
        return self._arms.counts

    def arm_index(self, arm: object) -> int:
        """The place of `arm` in `arms`, however it is typed."""
        return self._arms.index(arm)

    @cached_property
    def is_binary(self) -> bool:
        """Whether every outcome is 0 or 1."""
        return bool(((self.outcomes == 0) | (self.outcomes == 1)).all())

    @cached_property
    def cluster_codes(self) -> Codes | None:
        """Clusters numbered from 0, without gaps."""
        return None if self._clusters is None else splitting.group_codes(self._clusters)

    @cached_property
    def group_codes(self) -> Codes | None:
        """Rows that are not independent, by cluster or by repeated id, share a number."""
        if self.ids is None or self.ids.n_unique() == len(self):
            return self.cluster_codes
        people = splitting.group_codes(self.ids)
        if self.cluster_codes is None:
            return people
        return splitting.linked_groups(self.cluster_codes, people)

    @cached_property
    def chances(self) -> Floats:
        """Each arm's probability, as arms x rows, or arms x 1 if it is the same for all rows."""
        if self._chances is None or (self._chances.unclipped >= self._chances.floors).all():
            return self.unclipped_chances
        return read_only(np.maximum(*self._chances))

    @property
    def unclipped_chances(self) -> Floats:
        """`chances` before the smallest are raised to their floor."""
        if self._chances is None:
            return read_only((self.arm_counts / len(self))[:, None])
        return self._chances.unclipped

    @property
    def has_constant_chances(self) -> bool:
        """Whether every row had the same chances of the arms."""
        return bool(self.unclipped_chances.shape[1] == 1)

    @cached_property
    def propensities(self) -> Floats:
        """Each row's probability of its own arm: given, estimated, or the arm's observed share."""
        return read_only(own_chances(self.chances, self.arm_codes))

    def overlap(self) -> pl.DataFrame:
        """For each `arm`, quantiles of its probability over all rows, and its `effective_rows`.

        Those are as many equal rows as would give the precision of the arm's weighted ones.
        """
        return overlap_table(self._arms, self.chances, self.balancing_weights)

    @cached_property
    def balancing_weights(self) -> Floats | None:
        """Weight over propensity, with mean 1 in each arm; None if that is 1 everywhere."""
        own = None if self.has_constant_chances else self.propensities
        return balancing_weights(self._arms, self.weights, own)

    def weights_towards(self, emphasis: Floats) -> Floats | None:
        """Balancing weights for a population in which each row counts `emphasis` times."""
        return balancing_weights(self._arms, self.weights, self.propensities / emphasis)

    @cached_property
    def memo(self) -> Memo:
        """The bins, folds and models of the outcome that this experiment's learners share."""
        return {}

    @cached_property
    def lineage(self) -> tuple[Ancestor, ...]:
        """The tables that these rows were split from, and last their own."""
        return (*self._ancestors, Ancestor.of(self.arm_codes, self.outcomes))

    @cached_property
    def provenance(self) -> Provenance:
        """What a model keeps in order to recognise these rows later."""
        return Provenance.of(self)

    def split(
        self, *, test_share: float, random_state: int = 0
    ) -> tuple["Experiment", "Experiment"]:
        """`(train, test)`, split within each arm, with clusters and repeated ids kept whole."""
        share = arguments.number("test_share", test_share, 0, 1, "()")
        seed = arguments.seed(random_state)
        in_test = splitting.choose_test_rows(self._arms, self.group_codes, share, seed)
        return self._subset(~in_test), self._subset(in_test)

    def with_features(self, features: Names) -> "Experiment":
        """The same rows with fewer features. Estimated propensities still rest on all of them."""
        chosen = roles.listed_columns(self.source, "features", features, "feature")
        if strangers := [name for name in chosen if name not in self.features]:
            raise LiftwoodError(
                f"with_features can only leave features out, and {quoted(strangers)} is not among "
                f"{quoted(self.features)}. Build a new Experiment to add one."
            )
        narrower = copy.copy(self)
        narrower._features = chosen
        left_out = tuple(name for name in self.features if name not in chosen)
        if left_out and (self.propensity == "estimate" or self.confounders):
            narrower.propensity, narrower.confounders = "given", self.confounders + left_out
        return narrower

    def with_weights(self, weight: ArrayLike) -> "Experiment":
        """The same rows with these weights instead of their own."""
        weighted = copy.copy(self)
        weighted.weight = None
        weighted.weights = read_weights(as_series(weight, "weight", len(self)), self._arms)
        return weighted

    def check(
        self, *, design: Mapping[Any, float] | None = None, level: float = 0.95, power: float = 0.8
    ) -> "Soundness":
        """Whether the experiment is sound. `design` is each arm's intended share of the rows."""
        from liftwood.evaluation.soundness import check

        return check(self, design=design, level=level, power=power)

    def _subset(self, rows: Mask) -> "Experiment":
        part = copy.copy(self)
        part.source = sources.select_rows(self.source, rows)
        part._arms = self._arms.subset(rows)
        part.outcomes = read_only(self.outcomes[rows])
        part.ids, part._clusters = (
            None if labels is None else labels.filter(pl.Series(rows))
            for labels in (self.ids, self._clusters)
        )
        if self.weights is not None:
            subject = "On one side of the split, the weight"
            part.weights = scaled_weights(self.weights[rows], part._arms, subject)
        if self._chances is not None and not self.has_constant_chances:
            part._chances = Chances(
                read_only(self.unclipped_chances[:, rows]), self._chances.floors
            )
        part._ancestors = tuple(table.subset(rows) for table in self.lineage)
        return part

    def to_sklearn(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The features `X`, and a `y` of outcome and arm that also carries the control and goal."""
        return to_features_and_target(self)

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave out whatever can be worked out again."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(Experiment, name, None), cached_property)
        }

    def __repr__(self) -> str:
        return description(self, self._features)


def _labels(table: pl.DataFrame, name: str | None, role: str) -> pl.Series | None:
    if name is None:
        return None
    require_complete(table[name], role)
    return table[name]
