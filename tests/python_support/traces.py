"""Reads a trace, and checks what viewers of the Trace Event Format rely on."""

import json
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

Event = dict[str, Any]


class Trace:
    def __init__(self, path: Path) -> None:
        content = json.loads(path.read_bytes().decode(), parse_float=Decimal)
        self.events: list[Event] = content["traceEvents"]
        self.about: dict[str, Any] = content["otherData"]
        self.processes = {e["pid"]: e["args"]["name"] for e in self.where(name="process_name")}
        self._assert_tracks_are_named()
        self._assert_slices_nest()
        self.arrows = self._pair_arrows()

    def where(self, **fields: object) -> list[Event]:
        return [event for event in self.events if fields.items() <= event.items()]

    def _assert_tracks_are_named(self) -> None:
        owners = {event["tid"]: event["pid"] for event in self.where(name="thread_name")}
        assert len(owners) == len(self.where(name="thread_name"))
        assert set(owners.values()) <= self.processes.keys()
        assert all(owners[e["tid"]] == e["pid"] for e in self.events if e["ph"] != "M")

    def _assert_slices_nest(self) -> None:
        open_slices: dict[int, list[Event]] = defaultdict(list)
        for event in sorted(self.where(ph="X"), key=lambda e: (e["ts"], -e["dur"])):
            assert event["ts"] >= 0 and event["dur"] >= 0, event
            around = open_slices[event["tid"]]
            while around and end_of(around[-1]) <= event["ts"]:
                around.pop()
            assert not around or end_of(event) <= end_of(around[-1]), (around[-1], event)
            around.append(event)

    def _pair_arrows(self) -> list[tuple[Event, Event]]:
        """Each message's sending and its receipt."""
        slices = {(e["tid"], e["ts"]): e for e in self.where(ph="X", cat="message")}
        tails, heads = (
            {e["id"]: slices[e["tid"], e["ts"]] for e in self.where(ph=phase)} for phase in "sf"
        )
        assert tails.keys() == heads.keys()
        assert len(tails) == len(self.where(ph="s")) == len(self.where(ph="f", bp="e"))
        arrows = [(tails[number], heads[number]) for number in tails]
        for tail, head in arrows:
            assert (tail["name"], head["name"]) == ("send", "receive")
            assert tail["pid"] != head["pid"] and tail["ts"] < head["ts"], (tail, head)
        return arrows


def end_of(event: Event) -> Decimal:
    return Decimal(event["ts"] + event["dur"])
