"""PROV as statements: what every syntax is read into and written from, and what the graph keeps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from graphsvc.model.alike import Alike

PROV = "http://www.w3.org/ns/prov#"
XSD = "http://www.w3.org/2001/XMLSchema#"
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
BLANK = "_:"

# A Resource is a subject that is given no PROV class.
ELEMENT_KINDS = ("Activity", "Agent", "Entity", "Resource")


class Relation(NamedTuple):
    """A PROV-DM relation, by its names in PROV-O."""

    name: str  # the plain property
    influence: str | None  # the class of its qualified form, if it has one
    source: str | None  # the PROV class that each end must have
    target: str | None


# By relationship type. A revision, quotation or primary source is a derivation with that `rdf:type` attribute.
RELATIONS = {
    "WAS_GENERATED_BY": Relation("wasGeneratedBy", "Generation", "Entity", "Activity"),
    "USED": Relation("used", "Usage", "Activity", "Entity"),
    "WAS_INFORMED_BY": Relation("wasInformedBy", "Communication", "Activity", "Activity"),
    "WAS_STARTED_BY": Relation("wasStartedBy", "Start", "Activity", "Entity"),
    "WAS_ENDED_BY": Relation("wasEndedBy", "End", "Activity", "Entity"),
    "WAS_INVALIDATED_BY": Relation("wasInvalidatedBy", "Invalidation", "Entity", "Activity"),
    "WAS_DERIVED_FROM": Relation("wasDerivedFrom", "Derivation", "Entity", "Entity"),
    "WAS_ATTRIBUTED_TO": Relation("wasAttributedTo", "Attribution", "Entity", "Agent"),
    "WAS_ASSOCIATED_WITH": Relation("wasAssociatedWith", "Association", "Activity", "Agent"),
    "ACTED_ON_BEHALF_OF": Relation("actedOnBehalfOf", "Delegation", "Agent", "Agent"),
    "WAS_INFLUENCED_BY": Relation("wasInfluencedBy", "Influence", None, None),
    "SPECIALIZATION_OF": Relation("specializationOf", None, "Entity", "Entity"),
    "ALTERNATE_OF": Relation("alternateOf", None, "Entity", "Entity"),
    "HAD_MEMBER": Relation("hadMember", None, "Entity", "Entity"),
    "MENTION_OF": Relation("mentionOf", None, "Entity", "Entity"),
}


class Value(NamedTuple):
    """An attribute's value, as written."""

    text: str
    type: str = XSD + "string"  # a datatype's IRI, REFERENCE, or "@" and a language tag


REFERENCE = "id"  # the type of a value that names a node: an IRI, a qualified name or a blank node


class Statement(NamedTuple):
    """One PROV-DM record. Ids are full IRIs, or start with BLANK and then belong to their document.

    Attributes have PROV-O's names: `rdf:type`, `rdfs:label`, `prov:atTime`, `prov:startedAtTime`, `prov:hadRole`,
    `prov:atLocation`. A relation's further arguments are among them, as `prov:hadPlan`, `prov:hadActivity`,
    `prov:hadGeneration`, `prov:hadUsage` and `prov:asInBundle`. The class that `kind` implies is not.
    """

    kind: str  # one of ELEMENT_KINDS or RELATIONS
    id: str | None  # None for an anonymous relation
    source: str | None = None  # a relation's ends; either may be missing
    target: str | None = None
    attributes: Sequence[tuple[str, Value]] = ()
    bundle: str | None = None
    # How it was written, where the rest doesn't say. Each syntax reads its own notes, and ignores the others'.
    form: str = ""


@dataclass(frozen=True)
class ProvBatch:
    """One whole document."""

    statements: list[Statement]
    format: str
    prefixes: Mapping[str, str] = field(default_factory=dict)  # the default namespace has the empty prefix
    bundles: Sequence[str] = ()  # empty ones too


@dataclass(frozen=True)
class Selection:
    """What a writer gets. `statements` can be iterated more than once, and comes grouped by bundle, top level first."""

    statements: Iterable[Statement]
    prefixes: Mapping[str, str] = field(default_factory=dict)
    bundles: Sequence[str] = ()
    alike: Iterable["Alike"] = ()  # more statements, in columns

    def one_by_one(self) -> Iterator[Statement]:
        return chain(chain.from_iterable(self.alike), self.statements)
