"""How each annotator is doing, and the rules that decide whose votes count."""

from typing import Any

from flask import g, request
from flask.typing import ResponseReturnValue

from label_studio_dav.admin import rules
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.rules import stored_rules
from label_studio_dav.reports.annotators import PARTNERS
from label_studio_dav.web.console.content import glimpses
from label_studio_dav.web.console.models import model_table
from label_studio_dav.web.console.pages import Project, context, done, page_of, project_routes, refused, render

routes = project_routes("annotators")

MAX_CLASSES = 12
"""Rows and columns of a confusion matrix."""


@routes.get("/annotators")
def index() -> ResponseReturnValue:
    """Everybody, flagged people first, and the busiest set against each other."""
    project: Project = g.project
    figures, report = project.report()
    people = report["annotators"] if report else []
    busiest = [person for person in people if person["partners"]][:PARTNERS]
    pairs = {(person["id"], other): rest for person in busiest for other, *rest in person["partners"]}
    return render(
        "annotators",
        figures=figures,
        report=report,
        page=page_of(sorted(people, key=lambda person: not person["flags"])),
        **model_table(project),
        busiest=[person["id"] for person in busiest],
        pairs={(other, one): rest for (one, other), rest in pairs.items()} | pairs,
        exclusions=stored_rules(project.stored, project.state)["exclusions"],
    )


@routes.get("/annotators/<who>")
def show(who: str) -> ResponseReturnValue:
    """One annotator. Somebody whose work is all excluded has no figures, and still has a page."""
    project: Project = g.project
    figures, report = project.report()
    person = next((person for person in report["annotators"] if person["id"] == who), None) if report else None
    exclusions = stored_rules(project.stored, project.state)["exclusions"]
    return render(
        "annotator",
        who=who,
        figures=figures,
        report=report,
        person=person,
        glimpses=glimpses(project, [mistake[0] for mistake in person.get("mistakes", ())] if person else []),
        matrix=_matrix(person["cells"]) if person else None,
        exclusions=[rule for rule in exclusions if rule["annotator"] in (who, who.partition("#")[0])],
    )


@routes.post("/annotators/<who>/<any(exclude, include):change>")
def count_work(who: str, change: str) -> ResponseReturnValue:
    """Exclude a person or a period, or take that back."""
    edit, said = (rules.exclude, "no longer counts") if change == "exclude" else (rules.include, "counts again")
    try:
        edit(context(), g.project.id, who, request.form.get("start", ""), request.form.get("end", ""))
    except InputError as error:
        return refused(error, ".show", who=who)
    return done(
        f"That work by {g.project.state.name(who)[:100]} {said}. The consensus is being fitted again.", ".index"
    )


def _matrix(cells: list[list[int]]) -> dict[str, Any]:
    """The confusion matrix over the classes that this annotator met most."""
    met: dict[int, int] = {}
    totals: dict[int, int] = {}
    for truth, vote, count in cells:
        totals[truth] = totals.get(truth, 0) + count
        for code in (truth, vote):
            met[code] = met.get(code, 0) + count
    classes = sorted(sorted(met, key=lambda code: -met[code])[:MAX_CLASSES])
    counts = {(truth, vote): count for truth, vote, count in cells}
    return {"classes": classes, "counts": counts, "totals": totals, "cut": len(met) > len(classes)}
