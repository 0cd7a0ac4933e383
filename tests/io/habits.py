"""The ways in which people and spreadsheets save the same table."""

import unicodedata

HABITS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "a title": lambda text: "Survey of May, 2026\n\n" + text,
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "quotes": lambda text: '"' + text.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "separate accents": lambda text: unicodedata.normalize("NFD", text),
    "Excel on Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
}


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
