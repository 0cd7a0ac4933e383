"""What the folders under DATA say of each file: its class, and its split."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fourierscat.core.errors import InputError
from fourierscat.io.facts import SPLITS, settle, spelling_key
from fourierscat.io.notes import Notes


@dataclass(frozen=True, eq=False)
class Folders:
    """`classes` and `splits` hold the files that lie in a folder of a class, or of a split."""

    root: Path
    files: Sequence[str]
    classes: dict[str, str]
    splits: dict[str, str]

    @classmethod
    def of(cls, root: Path, files: Sequence[str]) -> "Folders":
        depth = len(root.parts)
        folders = {file: Path(file).parts[depth:-1] for file in files}
        tops = {parts[0] for parts in folders.values() if parts}
        split_of = {top: SPLITS[key] for top in tops if (key := spelling_key(top)) in SPLITS}
        splits_with_subfolders = {
            split_of.get(parts[0]) for parts in folders.values() if len(parts) > 1
        }
        # A train may also be a class of sound, beside a car.
        is_split = {"train", "test"} <= splits_with_subfolders or (
            len(split_of) == len(tops) and (len(tops) > 1 or bool(splits_with_subfolders))
        )
        if not is_split:
            return cls(root, files, {file: p[0] for file, p in folders.items() if p}, {})
        splits = {file: split_of[p[0]] for file, p in folders.items() if p and p[0] in split_of}
        classes = {file: folders[file][1] for file in splits if len(folders[file]) > 1}
        return cls(root, files, classes, splits)

    @property
    def has_classes(self) -> bool:
        return len(set(self.classes.values())) > 1

    @property
    def layout(self) -> str:
        if self.splits:
            return "a folder per class, under a folder per split"
        return "a folder per class"

    def facts(self, notes: Notes) -> tuple[list[str], dict[str, list[str]]]:
        """Return the files that have a class, with their labels and any splits."""
        for file in self.files:
            if file not in self.classes and not self.splits:
                raise InputError(
                    f"{file} is in no class's subfolder; move it into one, or out of {self.root}"
                )
            if file not in self.classes:
                notes.leave_out("as in no class's folder within a split", file)
        files = list(self.classes)
        labels = list(self.classes.values())
        facts = {"label": settle("label", labels, lambda i: os.path.dirname(files[i]), notes)}
        if self.splits:
            facts["split"] = [self.splits[file] for file in files]
        return files, facts


def same_classes(first: Sequence[object], second: Sequence[object]) -> bool:
    """Whether two labellings sort the same cases alike, whatever they call the classes."""
    return len(set(zip(first, second))) == len(set(first)) == len(set(second))
