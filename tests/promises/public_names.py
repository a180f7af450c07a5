"""Lists the public names of the C++ headers, the Python package and the command.

Run as a program, it adds the new ones to public_names.txt. It never takes one away.
"""

import ast
import inspect
import re
from collections import defaultdict
from pathlib import Path

import nybble as ny
from support.programs import nybble

PINNED = Path(__file__).with_suffix(".txt")
ROOT = Path(__file__).parents[2]
NOT_CODE = r'//.*|^#.*|"[^"\n]*"|template <.*>$|requires\(.*\)$'
SCOPE = re.compile(r"(namespace|class|struct|enum class) ([\w:]+)[^(=]*")
NAME = re.compile(r"(operator(?:\(\)|[^\w\s(]+)|~?\w+) ?(?:[(=]|$)")
# These take objects that only the package can make.
PRIVATE_CONSTRUCTORS = {"Graph.__init__", "optim.Optimizer.__init__"}
PRIVATE_IN_HEADERS = ("nybble::Rng::Key", "nybble::Rng::next_key")


def declared_name(statement):
    """That of a function, variable, alias or enumerator."""
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", statement)) != statement:
        statement = shorter
    if re.match(r"(friend )?(class|struct) |using \w+::|: |, ", statement):
        return None
    return found[1] if (found := NAME.search(statement)) else None


def names_in_header(text):
    # Each is a name, whether what follows is public, and whether it is an enum.
    scopes, statement, skipped = [], "", 0
    for piece in re.split(r"([{};]|\b(?:public|protected|private):)", text):
        if skipped or (piece == "{" and statement.count("(") > statement.count(")")):
            skipped += (piece == "{") - (piece == "}")
        elif piece in ("public:", "protected:", "private:"):
            scopes[-1][1] = piece != "private:"
        elif piece not in ("{", "}", ";"):
            statement = " ".join(f"{statement} {piece}".split())
        else:
            opened = SCOPE.fullmatch(statement) if piece == "{" else None
            parts = statement.split(", ") if scopes and scopes[-1][2] else [statement]
            names = [opened[2]] if opened else [declared_name(p.rstrip(",")) for p in parts]
            if all(is_public for _, is_public, _ in scopes):
                outer = [name for name, _, _ in scopes]
                yield from ("::".join([*outer, name]) for name in names if name)
            if opened:
                scopes.append([opened[2], opened[1] != "class", opened[1] == "enum class"])
            elif piece == "}":
                scopes.pop()
            skipped, statement = int(piece == "{" and not opened), ""


def cpp_names():
    for header in (ROOT / "include").rglob("*.h"):
        yield f"c++ <{header.relative_to(ROOT / 'include')}>"
        text = re.sub(NOT_CODE, "", header.read_text(), flags=re.M)
        names = names_in_header(text)
        yield from (f"c++ {name}" for name in names if not name.startswith(PRIVATE_IN_HEADERS))


def python_lines(name, node):
    """Positional parameters stay on their function's line, since their order counts."""
    if name in PRIVATE_CONSTRUCTORS:
        return
    if isinstance(node, ast.FunctionDef):
        ordered = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
        yield " ".join([name, *(each for each in ordered if each != "self")])
        yield from (f"{name} {each.arg}=" for each in node.args.kwonlyargs)
        return
    yield name
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        own = defined_name(member)
        if not own.startswith("_") or own.endswith("__"):
            yield from python_lines(f"{name}.{own}", member)


def defined_name(node):
    if isinstance(node, ast.Assign):
        return node.targets[0].id
    return node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")


def python_names():
    definitions = defaultdict(list)
    for file in (ROOT / "python/nybble").glob("*.py*"):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[f"nybble.{file.stem}", node.name.lstrip("_")].append(node)
    offered = {name: getattr(ny, name) for name in dir(ny) if not name.startswith("_")}
    for prefix, module in list(offered.items()):
        if inspect.ismodule(module):
            offered |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in offered.items():
        yield f"python {name}"
        # An alias has no definition of its own.
        for node in definitions[getattr(value, "__module__", None), name.rpartition(".")[2]]:
            yield from (f"python {line}" for line in python_lines(name, node))


def command_names():
    listing = nybble("--help").stdout.partition("ommands:")[2]
    for command in re.findall(r"^  ([a-z]+)  ", listing, re.M):
        yield f"command {command}"
        for flags in re.findall(r"^  (-\S+)", nybble(command, "--help").stdout, re.M):
            yield from (f"command {command} {flag}" for flag in re.findall(r"-[\w-]+", flags))


def public_names():
    formats = (f"format {name}" for name in ny.model_formats())
    return {*cpp_names(), *python_names(), *command_names(), *formats}


def with_beginnings(names):
    """A function may gain parameters at its end."""
    lines = [name.split() for name in names]
    return {" ".join(words[:end]) for words in lines for end in range(2, len(words) + 1)}


def pinned_names():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    names = pinned_names() | public_names()
    shorter = with_beginnings(name.rpartition(" ")[0] for name in names)
    PINNED.write_text("".join(f"{name}\n" for name in sorted(names - shorter)))
