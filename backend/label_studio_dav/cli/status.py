"""The `status` command."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import typer

from label_studio_dav.cli.printing import printable
from label_studio_dav.cli.projects import AnyProject
from label_studio_dav.plurals import count, figure, lower_bound, percent
from label_studio_dav.reports.next_step import ALL_BY_EXPERTS


def status(
    project: AnyProject = None, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show each project's health, next step, counts, audit and ledger. It reads only the backend's store."""
    from label_studio_dav.pipeline.context import Context
    from label_studio_dav.reports.status import project_status

    context = Context()
    store = context.used_store()
    found = [project_status(store.project(each)) for each in (store.projects() if project is None else [project])]
    found = [each for each in found if each["activity"] != "disconnected" or each["warnings"]]
    if project is not None and not found:
        raise context.not_connected(project)
    if as_json:
        typer.echo(json.dumps({"projects": found}, indent=2))
    elif found:
        typer.echo("\n\n".join("\n".join(map(printable, _lines(each))) for each in found))
    else:
        typer.echo(
            f"No project is connected in the store at {store.database.place}. See: label-studio-dav connect --help"
        )


def _lines(status: dict[str, Any]) -> Iterator[str]:
    doing = status["activity"] + (f" ({status['progress']})" if status["progress"] else "")
    yield f"Project {status['project']} {status['title']}".strip() + f": {doing}"
    if status["error"]:
        yield f"  Error: {status['error']}"
    yield from (f"  Warning: {warning}" for warning in status["warnings"])
    if not (status["connected"] and status["fitted_at"]):
        return
    yield "  Next: {title}. {reason}".format(**status["next_step"])
    yield f"  Read {_when(status['synced_at'])}; fitted {_when(status['fitted_at'])}."
    yield "  {tasks:,} tasks: {settled:,} settled, {open:,} open, {disputed:,} disputed.".format(**status)
    for name, control in status["controls"].items():
        weight = "" if control["alpha0"] is None else f", α₀ = {control['alpha0']:.3g}"
        model = control["domain_accuracy"]
        alone = "" if model is None else f"; the domain vote alone agrees with about {model:.0%} of the consensus"
        yield f"  {name}: {control['kind']}, method {control['method'] or 'none'}{weight}{alone}."
        yield from (f"    {note}" for note in control["notes"])
    yield from (f"  {note}" for note in status["notes"])
    yield f"  {_audit(status['audit'])}"
    yield from (f"  {line}" for line in _ledger(status["ledger"]))


def _audit(audit: dict[str, Any]) -> str:
    progress = f"{audit['reviewed']:,} of {count(audit['drawn'], 'drawn task')} reviewed"
    if audit["accuracy"] is None:
        return "No audit backs an accuracy yet" + (f": {progress}." if audit["drawn"] else ".")
    if audit["all_by_experts"]:
        return ALL_BY_EXPERTS
    within = "".join(f" {name} counts as right within {limit:.3g}." for name, limit in audit["tolerances"].items())
    return (
        f"Audit: {percent(audit['accuracy'], 1)} of the labels are right, and at least "
        f"{lower_bound(audit['at_least'])} with 95% confidence; {progress}.{within}"
    )


def _ledger(ledger: dict[str, Any]) -> Iterator[str]:
    def amount(name: str, noun: str = "") -> str:
        return count(ledger[name], noun) + (f" ({figure(ledger['money'][name])} in money)" if ledger["money"] else "")

    yield f"Spent: {amount('spent', 'vote')} and {amount('reviews', 'review')}."
    yield (
        f"An overlap of {ledger['fixed_overlap']} takes {amount('fixed_total', 'vote')}: {amount('total')} spent, "
        f"{amount('unfinished')} more on tasks that need a vote, {_saving(ledger)}."
    )
    if ledger["llm_tokens"]:
        yield f"The LLM has used {count(ledger['llm_tokens'], 'token')}."
    yield f"To finish: about {amount('forecast', 'vote')} more. {ledger['advice']}".strip()


def _saving(ledger: dict[str, Any]) -> str:
    """Reviews may have a price of their own, so the votes can be under the fixed overlap and the money over it."""
    votes = ledger["saved"]
    money = ""
    if ledger["money"]:
        amount = ledger["money"]["saved"]
        side = "" if (amount < 0) == (votes < 0) else " over" if amount < 0 else " under"
        money = f" ({figure(abs(amount))}{side} in money)"
    if votes < 0:
        return f"which is {-votes:,} over{money}, so nothing is saved yet"
    saved = "saved" if ledger["budget"] == "steer" else "that budget=steer would have saved so far"
    return f"and {votes:,}{money} {saved}"


def _when(moment: float | None) -> str:
    return "never" if moment is None else f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
