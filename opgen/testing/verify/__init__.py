"""Tests ops from their declarations alone, on any back end. docs/verify.md is the guide."""

from collections.abc import Iterable
from types import ModuleType

from opgen.codegen.project import Project
from opgen.testing.verify.engine import verify
from opgen.testing.verify.plan import KINDS, Options
from opgen.testing.verify.report import Failure, Report
from opgen.testing.verify.subject import Subject

__all__ = ["KINDS", "Failure", "Options", "Report", "Subject", "subjects", "verify"]


def subjects(project: Project, package: ModuleType, names: Iterable[str] = ()) -> list[Subject]:
    """Returns the named entries and their gradients, or all entries. `package` is the project's."""
    entries = {bound.name: bound for bound in project.binding.bound}
    return [Subject(bound, package, entries) for bound in project.select(tuple(names))]
