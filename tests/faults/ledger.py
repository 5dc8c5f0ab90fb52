"""Accounts for every value and name that two writers were told was stored, from the record of their calls alone.

Calls may overlap, so each has a start and an end, and each rule allows whatever some order of them would explain.
Each dataset is known by its fill value, and each written value is unique. A value is *accepted* once its write, and a
later flush or close of that open file, have succeeded.
"""

import collections
import dataclasses
import itertools
import math

from views import Finding

SAVES = ("flush", "close")


@dataclasses.dataclass(eq=False)
class Call:
    actor: int
    session: int  # one open of the store
    step: tuple
    start: int
    end: float = math.inf
    status: str = "killed"  # or "ok" or "failed"
    result: object = None
    dataset: int | None = None  # the fill value of the one that the step is about
    old_rows: int = 0  # before a resize, as the actor saw it
    is_append: bool = False
    accepted: float = math.inf  # the end of the next flush or close that succeeded
    stored_by: float = math.inf  # after this time, the call has no more effect on the store

    @property
    def kind(self):
        return self.step[0]

    @property
    def rows(self):
        return self.step[2][0]

    @property
    def may_have_happened(self):
        unsure = self.kind == "create" or any(text in str(self.result) for text in ("is unknown", "stopped between"))
        return self.status != "failed" or unsure

    def may_follow(self, other):
        return self.start > other.start if self.session == other.session else self.stored_by > other.start

    def __str__(self):
        about = f" on dataset {self.dataset}" if self.dataset else ""
        result = "" if self.result is None else f": {self.result}"
        return f"[{self.start}-{self.end}] {'AB'[self.actor]} {self.step}{about} {self.status}{result}"


def covers(folder, path):
    return f"{path}/".startswith(f"{folder}/")


class Ledger:
    def __init__(self, calls, is_s3):
        self.calls, self.is_s3 = calls, is_s3
        for call in calls:
            later = [other for other in self.of_session(call) if other.start > call.start]
            saves = [other.end for other in later if other.kind in SAVES and other.status == "ok"]
            if saves and call.status == "ok":
                call.accepted = saves[0]
            waits = call.kind in ("write", "link") or (call.kind == "resize" and call.rows >= call.old_rows)
            call.stored_by = (saves or [(later or [call])[-1].end])[0] if waits else call.end
        self.writes = {}  # by value: the call and the element
        for call in self.of_kind("write"):
            (row, column), (_, width), values = call.step[2:]
            self.writes |= {value: (call, (row + at // width, column + at % width)) for at, value in enumerate(values)}
        self.removals = collections.defaultdict(list)  # the moves and deletes that each thing may have met
        for call, path, thing in self.claims():
            fates = self.fates(path, call.start, call.stored_by)
            self.removals[thing] += [fate for fate in fates if isinstance(fate, Call)]

    def deletes(self, thing):
        return [call for call in self.removals[thing] if call.kind != "move"]

    def may_have_two_copies(self, dataset):
        """A move on S3 that is cut off may leave a dataset under both names, and the two then change apart."""
        return self.is_s3 and any(call.kind == "move" and call.status != "ok" for call in self.removals[dataset])

    def of_kind(self, *kinds):
        return [call for call in self.calls if call.kind in kinds]

    def of_session(self, call):
        return [other for other in self.calls if other.session == call.session]

    def resizes(self, dataset):
        return [call for call in self.of_kind("resize") if call.dataset == dataset]

    def cuts(self, dataset, row):
        return [call for call in self.resizes(dataset) if call.rows < call.old_rows and call.rows <= row]

    def unsaved_growth(self, call):
        """The growth that the call's open file had not flushed at that time."""
        own = [other for other in self.resizes(call.dataset) if other.session == call.session]
        return [other for other in own if other.rows > other.old_rows and other.start < call.start < other.accepted]

    # Values

    def check_values(self, dataset, values, read=None):
        """`values` are all of a dataset, as a read gave them, or else as they are stored at the end."""
        where = f"in {read}" if read else f"in dataset {dataset} at the end"
        end = read.end if read else math.inf
        known = (lambda call: False) if self.may_have_two_copies(dataset) else self.known_to(read)
        found = {(row, column): value for row, line in enumerate(values) for column, value in enumerate(line)}
        for element, value in found.items():
            if value != dataset:
                self.check_origin(dataset, element, value, known, read, where)
        for value, (write, element) in self.writes.items():
            actual = found.get(element)
            if write.dataset != dataset or actual == value or not known(write):
                continue
            if actual in self.writes:
                is_explained = self.writes[actual][0].may_follow(write)
            elif actual is None and write.accepted > end:  # the write still waits, and its flush may yet fail
                is_explained = bool(self.cuts(dataset, element[0]))
            else:
                is_explained = self.is_cut(write, element[0], end, has_grown_again=actual is not None)
            if not is_explained:
                kind = "an old value" if actual in self.writes else "fill" if actual else "too few rows"
                kind = f"a read gives {kind}" if read else f"an accepted value is lost, and leaves {kind}"
                if read and actual == dataset and self.is_cut(write, element[0], end, has_grown_again=False):
                    kind = "a read gives fill where another process has cut the rows off"
                raise Finding(kind, f"at {element} expected {value}, found {actual} {where}\nwritten by {write}")

    def known_to(self, read):
        """Tells whether a read must show the effect of a call: an own one, or one from before its open or refresh."""
        if not read:
            return lambda call: call.status == "ok" and (call.kind != "write" or call.accepted < math.inf)
        earlier = [call for call in self.of_session(read) if call.start < read.start]
        refreshes = [
            call for call in earlier if (call.kind, call.dataset, call.status) == ("refresh", read.dataset, "ok")
        ]
        since = (refreshes[-1] if refreshes else earlier[0]).start
        # What waits may have been dropped with the error that reported its clash.
        has_clashed = any(call.status == "failed" and call.kind in (*SAVES, "write", "refresh") for call in earlier)
        return lambda call: (
            call.status == "ok"
            and (
                (call.accepted if call.kind == "write" else call.end) < since
                or (call in earlier and (not has_clashed or call.accepted < read.start))
            )
        )

    def is_cut(self, write, row, end, has_grown_again):
        growths = [call for call in self.resizes(write.dataset) if call.rows > row and call.start < end]
        return any(
            cut.may_have_happened
            and cut.may_follow(write)
            and cut.start < end
            and (not has_grown_again or any(growth.may_follow(cut) for growth in growths))
            for cut in self.cuts(write.dataset, row)
        )

    def check_origin(self, dataset, element, value, known, read, where):
        write, written_at = self.writes.get(value, (None, None))
        detail = f"found {value} at {element} {where}\nwritten by {write}"
        if not write or (write.dataset, written_at) != (dataset, element):
            raise Finding("a value is from another dataset or element", detail)
        row = element[0]
        for cut in self.cuts(dataset, row):
            # A shrink that only takes back growth that was never stored need not touch the rows of others.
            is_sure = cut.session == write.session or (row < cut.old_rows and not self.unsaved_growth(cut))
            if is_sure and known(cut) and not write.may_follow(cut):
                raise Finding("a value that was cut off comes back", f"{detail}\ncut off by {cut}")
        if self.was_left_past_the_shape(write, row) and (not read or read.session != write.session):
            raise Finding("growth shows what a killed writer left", detail)

    def was_left_past_the_shape(self, write, row):
        """Whether the writer was killed before anything could have stored a shape that holds the row."""
        session = self.of_session(write)
        growths = [growth for growth in self.unsaved_growth(write) if growth.old_rows <= row]
        if not growths or session[-1].kind != "kill":
            return False
        harmless = ("write", "read", "describe", "has", "hold", "kill")
        for call in session:
            is_growth = call.kind == "resize" and call.rows >= call.old_rows
            if call.start > growths[0].start and call.kind not in harmless and not is_growth:
                return False
        others = [call for call in self.resizes(write.dataset) if call.session != write.session and call.rows > row]
        return not any(call.start < session[-1].end and call.stored_by > session[0].start for call in others)

    def check_appends(self, names):
        appends = [
            (call, row)
            for call, (row, column) in self.writes.values()
            if call.is_append and column == 0 and call.accepted < math.inf
            if not self.may_have_two_copies(call.dataset)
        ]
        for (first, row), (second, other_row) in itertools.combinations(appends, 2):
            if (first.dataset, row) == (second.dataset, other_row):
                ends = [cut for cut in self.cuts(first.dataset, row) if cut.may_have_happened]
                ends += [] if first.dataset in names.values() else self.deletes(first.dataset)
                if not any(end.end > first.start and end.start < max(first.accepted, second.accepted) for end in ends):
                    raise Finding("two appenders succeed on one row", f"row {row}:\n{first}\n{second}")

    # Names

    def claims(self):
        """Each call that may have given a name, with the name and what it leads to."""
        for call in self.calls:
            if call.may_have_happened and call.kind in ("dataset", "link", "soft_link", "group"):
                thing = {"group": "group", "soft_link": ("to", str(call.step[-1]).encode())}.get(
                    call.kind, call.dataset
                )
                yield call, call.step[2 if call.kind == "link" else 1], thing

    def fates(self, path, start, end, moves=()):
        """What may have become of a name that was given between two times: its paths, and calls that took it."""
        removals = [
            call
            for call in self.of_kind("delete", "move", "create")
            if call.may_have_happened and call.end > start and call not in moves
            if call.kind == "create" or covers(call.step[1], path)
        ]
        gone_by = min((call.end for call in removals if call.status == "ok" and call.start > end), default=math.inf)
        yield path
        for call in removals:
            if call.start < gone_by:
                yield call
            if call.start < gone_by and call.kind == "move":
                new_path = call.step[2] + path[len(call.step[1]) :]
                yield from self.fates(new_path, call.start, max(end, call.end), (*moves, call))

    def check_names(self, names):
        """`names` has what each path leads to at the end."""
        for call, path, thing in self.claims():
            fates = list(self.fates(path, call.start, call.stored_by))
            paths = [fate for fate in fates if isinstance(fate, str)]
            is_deleted = any(isinstance(fate, Call) and fate.kind != "move" for fate in fates)
            is_accepted = call.accepted < math.inf if call.kind == "link" else call.status == "ok"
            if is_accepted and not is_deleted and thing not in map(names.get, paths):
                raise Finding("an accepted name is lost", f"expected {thing} at one of {paths}, found {names}\n{call}")
        for value, (write, _) in self.writes.items():
            if write.accepted < math.inf and write.dataset not in names.values():
                # A process may go on writing to what it has deleted itself, as in a native file.
                deletes = self.deletes(write.dataset)
                if not any(call.session == write.session or call.end > write.start for call in deletes):
                    detail = f"expected {value} in dataset {write.dataset}, found only {names}\nwritten by {write}"
                    raise Finding("an accepted value is lost with its dataset", detail)

    # Work that does not clash

    def check_nothing_failed(self):
        """After a kill, growth may clear a live writer's rows with the dead one's, if that writer is then told."""
        growths = [call for call in self.of_kind("resize") if call.rows > call.old_rows and call.accepted == math.inf]
        first_kill = min((self.of_session(call)[-1].start for call in growths), default=math.inf)
        for call in self.calls:
            if call.status == "failed" and not (call.kind in (*SAVES, "write") and call.end > first_kill):
                raise Finding(f"work that does not clash fails: {call.kind}", str(call))
