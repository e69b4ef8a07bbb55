"""OpenQASM text to a syntax tree, by the language's reference parser."""

import re
from typing import Any

from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from openqasm3.parser import QASM3ParsingError, QASMNodeVisitor, qasm3Lexer, qasm3Parser  # type: ignore[attr-defined]

from qmlbench.errors import InputError

_KEYWORDS = {name.strip("'") for name in qasm3Lexer.literalNames} | {"true", "false", "pragma"}
_VERSION_TWO_KEYWORDS = {"OPENQASM", "include", "qreg", "creg", "gate", "measure", "reset", "barrier", "if"}
_ONLY_VERSION_THREE = {word for word in _KEYWORDS - _VERSION_TWO_KEYWORDS if word.isalpha()}
_DISGUISE = "\u01c2"  # a letter that turns a keyword into a name while the text is cut into tokens


class _RaiseAtOnce(ErrorListener):
    def syntaxError(
        self, lexer: object, token: object, line: int, column: int, message: str, _: object
    ) -> None:
        raise InputError(f"Invalid OpenQASM: line {line}: {message}.")


def without_comments(text: str) -> str:
    """The program with each statement still on its own line number, and with no byte order mark."""
    return re.sub(r"//.*|/\*[\s\S]*?\*/", _line_breaks, text.lstrip("\ufeff"))


def is_version_two(text: str) -> bool:
    """Read the header of a program without comments. One that has none is version 3."""
    header = re.match(r"\s*OPENQASM\s+(\d+)", text)
    if header and header[1] not in ("2", "3"):
        raise InputError(f"Cannot read OpenQASM version {header[1]}. Use 2 or 3.")
    return header is not None and header[1] == "2"


def parse_version_two(text: str) -> Any:
    """Parse version 2 with the parser of version 3, which lacks `opaque` and reserves more words."""
    text = re.sub(r"\bopaque\s+\w[^;]*;", _line_breaks, text).replace("^", "**")  # version 3 reads ^ as XOR
    try:
        return parse_qasm(text)
    except InputError:
        return parse_qasm(re.sub(r"\w+", _disguised, text))


def parse_qasm(text: str) -> Any:
    """`openqasm3.parse` takes 5 ms a gate. ANTLR's simpler mode is ten times as fast, so that goes first."""
    if not text.strip():
        raise InputError("The OpenQASM program is empty.")
    for mode in PredictionMode.SLL, PredictionMode.LL:
        parser = qasm3Parser(_tokens(text))
        parser.removeErrorListeners()  # they print
        parser._errHandler, parser._interp.predictionMode = BailErrorStrategy(), mode
        try:
            return QASMNodeVisitor().visitProgram(parser.program())
        except ParseCancellationException as error:
            token = error.args[0].offendingToken
        except (QASM3ParsingError, ValueError) as error:
            raise InputError("Invalid OpenQASM: " + re.sub(r"^L(\d+):C\d+", r"line \1", str(error))) from None
    raise InputError(f"Invalid OpenQASM: line {token.line}: unexpected {token.text!r}.")


def _tokens(text: str) -> CommonTokenStream:
    lexer = qasm3Lexer(InputStream(text))
    lexer.removeErrorListeners()
    lexer.addErrorListener(_RaiseAtOnce())
    stream = CommonTokenStream(lexer)
    stream.fill()
    if _DISGUISE in text:
        for token in stream.tokens:
            token.text = token.text.replace(_DISGUISE, "")
    return stream


def _disguised(word: re.Match[str]) -> str:
    return _DISGUISE + word[0] if word[0] in _ONLY_VERSION_THREE else word[0]


def _line_breaks(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")
